"""Recordings in the layouts that scopes and loggers save. The samples are simulated."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.playback import play
from crimpwatch_trainer.reading import DataOptions, Purpose, read
from tests.trainer.crimp_files import CURVES

RATE = 2000
VOLTS = np.concatenate(list(play(CURVES[:3], RATE))).astype(float).round(4)
BESIDE = [
    "Record Length,6000,Points",
    "Sample Interval,5e-4,s",
    "Trigger Point,3000,Samples",
    ",,",
    "Source,CH1,",
]

# The lines above the data, and the line for sample `i` at `t` seconds with `v` volts.
LAYOUTS = {
    "settings above": (
        "Model,MSO2024B\nFirmware,1.56\n\nSample Interval,0.0005\nRecord Length,6000\nLabel,\nTIME,CH1",
        lambda i, t, v: f"{t - 1.5:.4e},{v}",
    ),
    "settings beside": ("", lambda i, t, v: f"{BESIDE[i] if i < len(BESIDE) else ',,'},  {t:.9f},  {v},"),
    "numbered channels": ("x-axis,1\nsecond,Volt", lambda i, t, v: f"{t:+.6E},{v:+.6E}"),
    "units for names": (
        "Record Length,Analog:6000\nSample Rate,2000.0\nHorizontal Scale, 0.2000\nSecond,Volt",
        lambda i, t, v: f"{t:.8f},{v}",
    ),
    "ms and mV, decimal comma": (
        "Zeit;Kanal A\n(ms);(mV)\n",
        lambda i, t, v: f"{t * 1000:.8f};{v * 1000:.8f}".replace(".", ","),
    ),
    "a table of segments": (
        "SCOPE,30152,Waveform\nSegments,1,SegmentSize,6000\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,28-Dec-2026 13:34:10,0\nTime,Ampl",
        lambda i, t, v: f"{t:g},{v}",
    ),
    "start and increment": (
        "X,CH1,Start,Increment,\nSequence,Volt,-1.5,5.0e-04",
        lambda i, t, v: f"{i},{v},",
    ),
    "a setting for each channel": (
        '"Model","DL"\n"TraceName","CH1"\n"BlockSize",6000\n"HResolution",5.0E-04\n"HUnit","s"\n',
        lambda i, t, v: f",{v}",
    ),
    "two headers and tabs": (
        "Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\nChannels\t1\t\nSamples\t6000\t\n"
        "X0\t0,0E+0\t\nDelta_X\t0,000500\t\n***End_of_Header***\t\t\nX_Value\tVoltage\tComment",
        lambda i, t, v: f"{t:.6f}\t{v}".replace(".", ","),
    ),
    "clock times": (
        '"Channel Count: 1"\n"Sample","Date/Time","AI0 (V)"',
        lambda i, t, v: f'"{i + 1}","1/2/2027 8:15:{t + 10:07.4f} AM","{v}"',
    ),
    "a rate in words": ("# Sample rate: 2 kHz\n# Range: 10 V", lambda i, t, v: f"{v}"),
    "an interval with a unit": (
        "Memory Length,6000,\nSampling Period,500us,\nWaveform Data,",
        lambda i, t, v: f"{v},",
    ),
    "a counter and an interval in ms": (
        "Time interval (ms):,0.5\n\nindex,CH1_Voltage(mV)",
        lambda i, t, v: f"{i},{v * 1000}",
    ),
    "a measured period above the interval": (
        "Period:,1.0s\nTime interval:,500uS\nCH1",
        lambda i, t, v: f"{v}",
    ),
    "a rate per channel": ("Sample rate per channel,2000\nSamples,6000\nVolt", lambda i, t, v: f"{v}"),
    "the unit among the settings": ("Horizontal Units,ms\nTIME,CH1", lambda i, t, v: f"{t * 1000},{v}"),
    "units between spaces": ("  Time (ms)   Force (mV)", lambda i, t, v: f"{t * 1000:9.1f} {v * 1000:12.1f}"),
    "seconds since 1970": ("timestamp,force", lambda i, t, v: f"{1.8e9 + t},{v}"),
    "milliseconds since 1970": ("timestamp,force", lambda i, t, v: f"{1.8e12 + t * 1000},{v}"),
    "a clock that ticks in seconds": ("Date&Time,CH1", lambda i, t, v: f"2027/01/02 10:00:{t + 10:.0f},{v}"),
    "a clock without hours": (
        "time,force",
        lambda i, t, v: f"{(59 + (t >= 1)) % 60}:{(t + 59) % 60:07.4f},{v}",
    ),
    "coarse times": ("t [s],U [V]", lambda i, t, v: f"{t:.3f},{v}"),
    "microseconds": ("time_us,force", lambda i, t, v: f"{i * 500},{v}"),
    "the channel's unit among the settings": (
        "Vertical Units,mV\nTIME,CH1",
        lambda i, t, v: f"{t},{v * 1000}",
    ),
    "units in camel case": ("timeMs,forceMv", lambda i, t, v: f"{t * 1000},{v * 1000}"),
    "nanoseconds since 1970": ("time,force", lambda i, t, v: f"{18 * 10**17 + i * 500_000},{v}"),
    "an empty column for the times": (
        "Samples\t6000\t\nDelta_X\t0.0005\t\nX_Value\tVoltage\tComment",
        lambda i, t, v: f"\t{v}",
    ),
    "settings above time stamps": (
        "waveform\t[0]\nt0\t02/01/2027  08:00:00\ndelta t\t0.0005\n\ntime\tY[0]",
        lambda i, t, v: f"02/01/2027  08:00:{t:09.6f}\t{v}",
    ),
    "stamped in bursts": ("time,force", lambda i, t, v: f"{i // 100 * 0.05 + i % 100 * 1e-6:.6f},{v}"),
    "settings above time stamps, and no header": (
        "Date,2027-01-02\nSample rate,2000",
        lambda i, t, v: f"2027-01-02 08:00:{t:07.4f},{v}",
    ),
    "no header": ("", lambda i, t, v: f"  {t:.6e}  {v:.6e}"),
}


def record(tmp_path, head, line, volts=VOLTS, encoding="utf-8"):
    path = tmp_path / "scope.csv"
    path.write_text(
        "\n".join([head, *(line(i, i / RATE, v) for i, v in enumerate(volts.tolist()))]), encoding
    )
    return path


def recording_of(path, purpose=Purpose.JUDGE, **options):
    return read(path, DataOptions(**options), purpose).parts[0].recording


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_recording_is_read_by_its_structure(tmp_path, either_way, layout):
    recording = recording_of(record(tmp_path, *LAYOUTS[layout]))
    np.testing.assert_allclose(recording.samples, VOLTS, atol=1e-9)
    assert recording.rate_hz == pytest.approx(RATE, rel=1e-3)
    assert [start < RATE * (n + 0.5) < stop for n, (start, stop) in enumerate(recording.spans)] == [True] * 3


@pytest.mark.parametrize("channel", ["Channel B", "b", "3", "-1"])
def test_one_of_several_channels_must_be_chosen(tmp_path, channel):
    path = record(tmp_path, "Time,Channel A,Channel B\n(s),(V),(V)", lambda i, t, v: f"{t},{i % 2},{v}")
    with pytest.raises(InputError, match='--channel, one of "Channel A", "Channel B"'):
        recording_of(path)
    np.testing.assert_array_equal(recording_of(path, channel=channel).samples, VOLTS)


@pytest.mark.parametrize(
    "names", ["CH1V,CH2V", "AI1 (V),AI2 (V)", "CH1_Voltage(V),CH2_Voltage(V)", "Channel 12,Channel 2", "1,2"]
)
def test_a_channels_number_comes_before_a_position(tmp_path, names):
    path = record(tmp_path, f"Time,{names}\ns,V,V", lambda i, t, v: f"{t},{i % 2},{v}")
    np.testing.assert_array_equal(recording_of(path, channel="2").samples, VOLTS)


def test_a_name_that_fits_two_channels_is_refused(tmp_path):
    path = record(tmp_path, "Time,CH2 min,CH2 max", lambda i, t, v: f"{t},{v},{v}")
    with pytest.raises(InputError, match='may mean "CH2 min", "CH2 max"'):
        recording_of(path, channel="2")


def test_a_setting_may_give_each_channel_its_unit(tmp_path):
    path = record(tmp_path, "Vertical Units,mV,V\nTIME,CH1,CH2", lambda i, t, v: f"{t},{v * 1000},{v}")
    for channel in ("CH1", "CH2"):
        np.testing.assert_allclose(recording_of(path, channel=channel).samples, VOLTS)


def test_thousands_commas_without_quotes_make_no_channel(tmp_path):
    path = record(tmp_path, "time,force", lambda i, t, v: f"{t},{v * 1000:,.0f}")
    with pytest.raises(InputError, match="more cells than the header"):
        recording_of(path, channel="force")


def test_a_unit_beside_each_time_is_named(tmp_path):
    with pytest.raises(InputError, match=r'row 2, column "time": "0.0 s" .* units'):
        recording_of(record(tmp_path, "time,force", lambda i, t, v: f"{t} s,{v}"))


def test_no_stroke_is_joined_across_a_gap_in_the_counter(tmp_path):
    path = record(tmp_path, "index,force", lambda i, t, v: "" if 3000 <= i < 3020 else f"{i},{v}")
    spans = recording_of(path, sample_rate=RATE).spans
    assert spans and not any(start < 3000 < stop for start, stop in spans)


@pytest.mark.parametrize("axis", [0, 1])
def test_an_array_of_times_and_samples_may_lie_either_way(tmp_path, axis):
    np.save(tmp_path / "a.npy", np.stack([np.arange(len(VOLTS)) / RATE, VOLTS], axis))
    recording = recording_of(tmp_path / "a.npy")
    assert (recording.rate_hz, len(recording.strokes)) == (RATE, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_micro_sign_is_read_in_any_encoding(tmp_path, encoding):
    path = record(
        tmp_path, "Zeit (µs);Kraft (µV)", lambda i, t, v: f"{i * 500};{v * 1e6:.0f}", encoding=encoding
    )
    recording = recording_of(path)
    assert recording.rate_hz == RATE
    np.testing.assert_allclose(recording.samples, VOLTS, atol=1e-9)


def test_a_parquet_index_of_times_gives_the_rate(tmp_path):
    times = np.datetime64("2027-01-02T10:00") + np.arange(len(VOLTS)) * np.timedelta64(500, "us")
    pq.write_table(pa.table({"force": VOLTS, "__index_level_0__": times}), tmp_path / "a.parquet")
    assert recording_of(tmp_path / "a.parquet").rate_hz == RATE


@pytest.mark.usefixtures("either_way")
def test_a_lone_column_keeps_a_sample_that_is_nan(tmp_path):
    lost = 2 * len(VOLTS) // 3 + VOLTS[2 * len(VOLTS) // 3 :].argmax()
    path = record(tmp_path, "force", lambda i, t, v: "NaN" if i == lost else f"{v}")
    strokes = read(path, DataOptions(sample_rate=RATE), Purpose.JUDGE).crimps.rows
    assert [stroke.fault is not None for stroke in strokes] == [False, False, True]


def test_a_channel_that_ramps_is_not_the_time(tmp_path):
    path = record(tmp_path, "Time,CH1", lambda i, t, v: f"{t},{i / 100}")
    assert recording_of(path, Purpose.INSPECT).channels == ["CH1"]


@pytest.mark.parametrize("head", ["force", 'Sample rate,"2,000"\nforce'])
def test_a_rate_that_is_not_plainly_stated_is_asked_for(tmp_path, head):
    path = record(tmp_path, head, lambda i, t, v: f"{v}")
    with pytest.raises(InputError, match="--sample-rate"):
        recording_of(path)
    assert len(recording_of(path, sample_rate=RATE).strokes) == 3


def test_segments_give_a_stroke_each_with_its_label(tmp_path):
    path = record(
        tmp_path,
        "time,force,label",
        lambda i, t, v: f"{i % 200 / RATE},{v},{'cut' if i >= 400 else 'ok'}",
        CURVES[:3].ravel(),
    )
    crimps = read(path).crimps
    assert [stroke.samples.tolist() for stroke in crimps.rows] == CURVES[:3].tolist()
    assert crimps.labels.tolist() == ["ok", "ok", "cut"]


@pytest.mark.parametrize("sign", ["∞", "+9.9E+37"])
def test_a_sample_out_of_range_stays_in_its_stroke(tmp_path, sign):
    path = record(tmp_path, "Time,Channel A", lambda i, t, v: f"{t},{sign if i == 3000 else v}")
    strokes = recording_of(path).strokes
    assert [s.fault is None and bool(np.isfinite(s.samples).all()) for s in strokes] == [True, False, True]


def test_a_recording_without_a_stroke_says_so(tmp_path):
    noise = np.random.default_rng(0).normal(size=4000)
    with pytest.raises(InputError, match='no stroke is found in channel "CH1"'):
        recording_of(record(tmp_path, "Time,CH1", lambda i, t, v: f"{t},{v}", noise))


@pytest.mark.parametrize(
    ("name", "count", "rate", "channels"), [("rigol-ds1054z", 1200, 2e9, 4), ("rigol-ds1102e", 600, 5e7, 1)]
)
def test_real_scope_exports(data, name, count, rate, channels):
    recording = recording_of(data / "scopes" / f"{name}.csv", Purpose.INSPECT)
    assert (len(recording.samples), recording.rate_hz, len(recording.channels)) == (count, rate, channels)


@pytest.mark.parametrize("options", [{}, {"channel": "force", "sample_rate": RATE}])
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("time (s)", lambda i, t, v: f"{3 - t:.4f},{v}"),
        ("stamp", lambda i, t, v: f"2027-01-02 08:00:{3 - t:07.4f},{v}"),
        ("n", lambda i, t, v: f"{6000 - i},{v}"),
    ],
)
def test_a_recording_with_its_newest_sample_first_is_refused(tmp_path, name, line, options):
    with pytest.raises(InputError, match=r"row 2, column .*the newest sample comes first"):
        recording_of(record(tmp_path, f"{name},force", line, VOLTS[::-1]), **options)


def test_a_countdown_beside_rising_times_is_no_fault(tmp_path):
    path = record(tmp_path, "left,time (s),force", lambda i, t, v: f"{6000 - i},{t},{v}")
    assert len(recording_of(path, channel="force").strokes) == 3


def test_times_that_lose_a_digit_as_they_grow_make_no_gaps(tmp_path):
    recording = recording_of(record(tmp_path, "time (s),force", lambda i, t, v: f"{998 + t:g},{v}"))
    assert recording.rate_hz == pytest.approx(RATE, rel=0.01)
    assert len(recording.strokes) == 3


def test_samples_that_were_stamped_late_make_no_gaps(tmp_path):
    path = record(tmp_path, "time,force", lambda i, t, v: f"{max(i, i // 50 * 50 + 5)},{v}")
    strokes = recording_of(path, sample_rate=RATE).strokes
    assert [s.start for s in strokes] == [
        s.start for s in recording_of(record(tmp_path, *LAYOUTS["settings above"])).strokes
    ]


def test_a_unit_after_each_sample_does_not_shift_the_names(tmp_path):
    with pytest.raises(InputError, match=r"row 2, column 3: .*Name the column"):
        recording_of(record(tmp_path, "Zeit,CH1", lambda i, t, v: f"{t},{v},V"))


def test_a_stroke_sampled_by_travel_keeps_its_length_in_time(data):
    recording = recording_of(data / "cases" / "uneven-times.csv")
    assert (recording.channel, len(recording.strokes)) == ("Force", 1)
    assert len(recording.samples) / recording.rate_hz == pytest.approx(11.1, abs=0.05)


def test_a_logger_without_a_header_is_asked_for_its_channel(data):
    with pytest.raises(InputError, match="which channel is the force"):
        recording_of(data / "cases" / "logger-no-header.csv")
    recording = recording_of(data / "cases" / "logger-no-header.csv", channel="2")
    assert (len(recording.strokes), recording.rate_hz) == (1, pytest.approx(1249 / 1.516))


def test_a_logger_that_slows_down_at_rest_gives_the_same_strokes(tmp_path):
    def line(i, t, v):
        return f"{t},{v}" if abs(t % 1 - 0.5) < 0.1 or i % 8 == 0 else ""

    recording = recording_of(record(tmp_path, "time,force", line))
    assert (recording.rate_hz, len(recording.strokes)) == (RATE, 3)
    np.testing.assert_allclose(recording.samples[2900:3100], VOLTS[2900:3100], atol=1e-6)


def test_no_stroke_is_interpolated_across_lost_samples(tmp_path):
    path = record(tmp_path, "time,force", lambda i, t, v: "" if 3000 <= i < 3020 else f"{t},{v}")
    recording = recording_of(path)
    assert recording.rate_hz == RATE
    assert recording.spans and not any(start < 3000 < stop for start, stop in recording.spans)


@pytest.mark.parametrize(
    "head",
    [
        "Multi_Headings\tNo\nX_Columns\tMulti\n***End_of_Header***\t\nDelta_X\t0.001\t\t0.0005\t\n"
        "***End_of_Header***\t\t\t\t\nX_Value\tTravel\tX_Value\tVoltage\tComment",
        "Time - Plot 0\tTravel\tTime - Plot 1\tVoltage",
    ],
)
def test_each_channel_may_have_times_of_its_own(tmp_path, head):
    path = record(tmp_path, head, lambda i, t, v: (f"{2 * t}\t{i % 7}" if i < 3000 else "\t") + f"\t{t}\t{v}")
    with pytest.raises(InputError, match='one of "Travel", "Voltage"'):
        recording_of(path)
    recording = recording_of(path, channel="Voltage")
    assert (recording.rate_hz, len(recording.strokes)) == (RATE, 3)
    assert recording_of(path, Purpose.INSPECT, channel="Travel").rate_hz == RATE / 2


@pytest.mark.parametrize("cell", ["n/a", "#DIV/0!", "about 0"])
def test_a_bad_first_time_is_named_and_not_taken_for_a_setting(tmp_path, cell):
    with pytest.raises(InputError, match=r'row 2, column "time \(ms\)"'):
        recording_of(record(tmp_path, "time (ms),force", lambda i, t, v: f"{t * 1000 if i else cell},{v}"))


@pytest.mark.parametrize("title", ["", "Press 4", "Sample rate,2000"])
@pytest.mark.parametrize("first", ["0,0,0,0", "0,0.5,1,1.5", "0,,,0.01", "0,n/a,n/a,0.01"])
def test_a_recording_without_a_header_keeps_its_first_sample(tmp_path, title, first):
    path = record(tmp_path, title, lambda i, t, v: f"{t},{i % 3},{i % 5},{v}" if i else first)
    assert len(recording_of(path, channel="4").samples) == len(VOLTS)


def test_a_first_row_that_looks_like_a_setting_is_not_left_out_in_silence(tmp_path):
    reading = read(record(tmp_path, "ERR,0.5", lambda i, t, v: f"{t},{v}"), purpose=Purpose.JUDGE)
    assert "the data begins in row 2" in reading.notes[0]
