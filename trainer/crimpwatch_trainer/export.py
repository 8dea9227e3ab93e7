"""The weighted forest as an ONNX file.

Importing this module teaches skl2onnx the forest, so `skl2onnx.to_onnx` also takes a `Pipeline` that
ends in one.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType

from crimpwatch_trainer.forest import WeightedForest, node_classes

INPUT = "features"
OUTPUT = "shares"

# Pinned, or a newer `onnx` would write files that the runtime at the press refuses.
IR_VERSION = 8
OPSETS = {"": 15, "ai.onnx.ml": 1}


def to_onnx(forest: WeightedForest, metadata: Mapping[str, str]) -> bytes:
    """A model from float32 `features` [rows, k] to `shares` [rows, classes] of the weighted vote.

    It takes under 36 bytes a node, so the forest's `max_nodes` bounds the file.
    """
    model = convert_sklearn(
        forest,
        name="crimpwatch",  # the default is random, and equal forests must give equal bytes
        initial_types=[(INPUT, FloatTensorType([None, forest.n_features_in_]))],
        target_opset=OPSETS,
    )
    model.ir_version = IR_VERSION
    del model.opset_import[:]  # skl2onnx lists them in the order of a set, which varies between runs
    model.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in OPSETS.items())
    helper.set_model_props(model, dict(sorted(metadata.items())))
    return model.SerializeToString(deterministic=True)


def _ensemble(forest: WeightedForest) -> dict[str, Any]:
    """A regressor with a target for each class, to which a leaf gives its whole tree's weight.

    ONNX's tree classifier would do for many classes, but treats two by rules of its own.
    """
    trees = [estimator.tree_ for estimator in forest.estimators_]
    tree_ids = np.repeat(np.arange(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    leaf = np.concatenate([tree.children_left < 0 for tree in trees])
    classes = np.concatenate([node_classes(estimator) for estimator in forest.estimators_])

    def of_branches(name: str) -> np.ndarray:
        return np.where(leaf, 0, np.concatenate([getattr(tree, name) for tree in trees]))

    columns = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": of_branches("feature"),
        "nodes_values": _rounded_down(of_branches("threshold")),
        "nodes_truenodeids": of_branches("children_left"),
        "nodes_falsenodeids": of_branches("children_right"),
        "target_treeids": tree_ids[leaf],
        "target_nodeids": node_ids[leaf],
        "target_ids": classes[leaf],
        "target_weights": forest.weights_[tree_ids[leaf]],
    }
    return {"n_targets": len(forest.classes_)} | {name: column.tolist() for name, column in columns.items()}


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that send every float32 value the same way as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _declare(scope: Any, forest: WeightedForest, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(WeightedForest.__name__, forest)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable(OUTPUT, FloatTensorType()))
    return operator.outputs


def _shape(operator: Any) -> None:
    operator.outputs[0].type.shape = [None, len(operator.raw_operator.classes_)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    container.add_node(
        "TreeEnsembleRegressor",
        operator.input_full_names,
        operator.output_full_names,
        op_domain="ai.onnx.ml",
        op_version=OPSETS["ai.onnx.ml"],
        name=scope.get_unique_operator_name("weighted_vote"),
        **_ensemble(operator.raw_operator),
    )


update_registered_converter(WeightedForest, WeightedForest.__name__, _shape, _convert, parser=_declare)
