import math

import numpy as np
import pytest

from channel_cases import follows, is_binomial
from effcom import channels
from effcom.channels import bsc, loss_trace, send_slots, snr_trace


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "trace.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_losses_are_replayed_in_order_and_wrap_around():
    arrived = np.asarray(send_slots(loss_trace([1, 0, 0.25], start_at=1), 0, np.ones((5000, 6, 1))).arrived)
    assert arrived[:, ::3].all()
    assert is_binomial(arrived[:, 1::3], 0.75)
    assert not arrived[:, 2::3].any()


def test_each_episode_starts_at_a_random_place_and_meets_the_snr_that_it_shows():
    output = np.asarray(send_slots(snr_trace([0, 10, 20], offset_db=-3), 0, np.zeros((3000, 2, 1))).output)
    noise, snrs_db = output[..., 0], output[..., 1]
    assert all(is_binomial(snrs_db[:, 0] == snr_db, 1 / 3) for snr_db in (-3, 7, 17))
    assert (np.diff(snrs_db) % 30 == 10).all()
    assert follows(noise * 10 ** (snrs_db / 20), "norm")


def test_capacities():
    assert loss_trace([1, 0, 0.5, 0], channel=bsc(p=0)).capacity() == 0.625
    assert snr_trace(10 * np.log10([3, 15])).capacity() == pytest.approx(1.5)
    # Water-filling spends all on the better slot.
    assert snr_trace([0, -20], power="average", csi="both").capacity() == pytest.approx(math.log2(3) / 4)


@pytest.mark.parametrize(
    "content",
    [
        "12.5\n-3.25\n7",
        "Drive test\n\n12.5\n-3.25\n7\n\n\n",
        "\ufeffslot,snr_db\r\n0,12.5\r\n1,-3.25\r\n2,7\r\n",
        "snr_db\r\r\n12.5\r\r\n-3.25\r\r\n7\r\r\n",
        "snr_db\r12.5\r-3.25\r7\r\x1a",
        "snr_db,\n12.5,\n-3.25,\n7,\n",
        "snr_db\n12,5\n-3,25\n7\n",
        "sep=;\nslot;SNR (dB)\n0;12,5\n1;-3,25\n2;7\n",
        "Drive test\n\nslot\tsnr_db\n0\t12.5 dB\n\t\n1\t\N{MINUS SIGN}3.25\n2\t\N{FULLWIDTH DIGIT SEVEN}\n",
        '"snr_db","note"\n"1.25E+01","a, b"\n"-3,25","two\nlines"\n\'7,\n',
        "snr_db\n12.5\n# second file\nsnr_db\n-3.25\n7\n",
        "site,snr_db\nZürich,12.5\nGenève,-3.25\nBern,7\n".encode("cp1252"),
    ],
    ids=ascii,
)
def test_files_as_spreadsheets_save_them(saved, content):
    assert snr_trace(saved(content)).values.tolist() == [12.5, -3.25, 7]


@pytest.mark.parametrize(
    ("content", "column"),
    [("loss\nTRUE\n25%\nfalse", None), ("t,dropped\n5,1\n6,0.25\n7,0", "Dropped"), ("5,1\n6,0.25\n7,0", 1)],
)
def test_losses_and_columns(saved, content, column):
    assert loss_trace(saved(content), column).values.tolist() == [1, 0.25, 0]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "holds no numbers"),
        ("loss\n", "this has none"),
        ("loss\n0\n1".encode("utf-16"), "CSV UTF-8"),
        ("received\n0\n1", r"line 1 has \['received'\].*no column is named 'loss'"),
        ("0,1\n1,0", "line 1 has several cells"),
        ("loss,Loss\n0,1", "two columns named"),
        ("loss\n0\n\n1", "line 3 is empty"),
        ('""\n0\n1', "line 1 is empty"),
        ("t,loss\n0,1\n1,\n", "line 3 has ''"),
        ("#N/A\n0", "line 1 has '#n/a'"),
        ("loss\n0\n25", "line 3 has '25': put a number from 0 to 1"),
        ("Loss (%)\n0.5", "write 0.5%"),
        ("t,loss\n0,0,5", "line 2 has more cells than the header"),
        ("t,loss\n0,1\nAverage,1", "line 3 looks like a summary"),
        ('loss,note\n0,"open\n1,2\n0,3\n', "close its quote"),
    ],
    ids=ascii,
)
def test_a_doubtful_file_is_refused_with_the_cause(saved, content, complaint):
    with pytest.raises(ValueError, match=rf"trace\.csv: .*{complaint}"):
        loss_trace(saved(content))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "either the path"),
        ({"path": "missing.csv"}, "there is no file"),
        ({"values": []}, "one or more numbers"),
        ({"values": [0, math.nan]}, "nan at index 1"),
        ({"values": [0, 1], "start_at": 2}, "start_at must be a whole number from 0 to 1"),
        ({"values": np.zeros(50_000)}, "save them as a CSV file"),
    ],
)
def test_bad_settings(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        loss_trace(**settings)


def test_a_repr_never_stands_for_other_measurements(saved):
    channel = loss_trace(saved("0\n1"))
    assert channels.parse(repr(channel)) == channel
    assert channel.replace(values=[1, 1]) == loss_trace([1, 1])
    saved("1\n1")
    with pytest.raises(ValueError, match="have changed"):
        channels.parse(repr(channel))
