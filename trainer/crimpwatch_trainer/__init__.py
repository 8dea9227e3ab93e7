"""The offline side: reading crimps, selecting features, training and evaluating."""
