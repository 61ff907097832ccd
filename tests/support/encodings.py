"""Each way in which a PACS may store one picture. DCMTK is the encoder wherever it has one."""

import subprocess

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmwrite, uid

from tests.support.dicom_files import encapsulated, radiograph_dataset, save
from tests.support.environment import need_tool

TOP = 4095


def _plain(picture, **attributes):
    return radiograph_dataset(picture, **{"BitsStored": 12} | attributes)


def _by_dcmtk(tool, *options, make=_plain):
    def write(picture, path):
        source = save(make(picture), path.with_suffix(".source"))
        subprocess.run([need_tool(tool), *options, source, path], check=True, capture_output=True)

    return write


def _saved(make):
    return lambda picture, path: save(make(picture), path)


def _compressed(syntax, encode, fragments=1):
    return _saved(lambda picture: encapsulated(_plain(picture), encode(picture), syntax, fragments))


def jpeg_2000(picture, **options):
    return imagecodecs.jpeg2k_encode(picture, **{"codecformat": "j2k", "bitspersample": 12} | options)


def _bytes(picture):
    return radiograph_dataset(((picture + 8) >> 4).clip(0, 255).astype(np.uint8))


def _rgb(picture, **attributes):
    return radiograph_dataset(np.dstack([(picture >> 4).astype(np.uint8)] * 3), **attributes)


def _planar_rgb(picture):
    dataset = _rgb(picture, PlanarConfiguration=1)
    dataset.PixelData = (picture >> 4).astype(np.uint8).tobytes() * 3
    return dataset


def _signed(picture):
    return _plain(picture.astype(np.int16) - 2048, RescaleIntercept=2048, RescaleSlope=1)


def _signed_jpeg_2000(picture):
    return encapsulated(_signed(picture), jpeg_2000(picture.astype(np.int16) - 2048), uid.JPEG2000Lossless)


def table(entries, first=0):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, 16])
    item.add_new("LUTData", "OW", np.rint(entries).astype("<u2").tobytes())
    return [item]


def _curved(keyword):
    """Stored as a square root, which the table undoes."""
    levels = 2**14 - 1

    def make(picture):
        stored = np.rint(np.sqrt(picture / TOP) * levels).astype(np.uint16)
        entries = np.linspace(0, 1, levels + 1) ** 2 * 65535
        return radiograph_dataset(stored, BitsStored=14, **{keyword: table(entries)})

    return make


def _sigmoid(picture):
    stored = 30000 - 10000 / 4 * np.log(1 / ((picture + 200.0) / (TOP + 400)) - 1)
    attributes = {"WindowCenter": 30000, "WindowWidth": 10000, "VOILUTFunction": "SIGMOID"}
    return radiograph_dataset(np.rint(stored).astype(np.uint16), **attributes)


def _without_preamble(picture, path):
    path.write_bytes(save(_plain(picture), path).read_bytes()[132:])


def _wrong_syntax(picture, path):
    dcmwrite(path, _with_preamble(_plain(picture)), implicit_vr=True, little_endian=True, force_encoding=True)


def _with_preamble(dataset):
    dataset.preamble = bytes(128)
    return dataset


def _monochrome1(picture, **attributes):
    return _plain(TOP - picture, PhotometricInterpretation="MONOCHROME1", **attributes)


EXACT = {
    "explicit": _saved(_plain),
    "implicit": _by_dcmtk("dcmconv", "+ti"),
    "big endian": _by_dcmtk("dcmconv", "+tb"),
    "deflated": _by_dcmtk("dcmconv", "+td"),
    "no meta, implicit": _by_dcmtk("dcmconv", "+ti", "-F"),
    "no meta, explicit": _by_dcmtk("dcmconv", "+te", "-F"),
    "no meta, big endian": _by_dcmtk("dcmconv", "+tb", "-F"),
    "no preamble": _without_preamble,
    "implicit, said to be explicit": _wrong_syntax,
    "RLE": _by_dcmtk("dcmcrle"),
    "JPEG lossless": _by_dcmtk("dcmcjpeg", "+e1"),
    "JPEG lossless, predictor 6, in fragments": _by_dcmtk("dcmcjpeg", "+el", "+sv", "6", "+fs", "2"),
    "JPEG-LS": _by_dcmtk("dcmcjpls"),
    "JPEG 2000": _compressed(uid.JPEG2000Lossless, jpeg_2000, fragments=3),
    "JPEG 2000 in a JP2 file": _compressed(uid.JPEG2000Lossless, lambda p: jpeg_2000(p, codecformat="jp2")),
    "HTJ2K": _compressed(uid.HTJ2KLossless, lambda p: imagecodecs.htj2k_encode(p, reversible=True)),
    "overlay in the high bits": _saved(lambda p: _plain(p | (np.indices(p.shape)[0] % 2 << 15).astype("u2"))),
    "stored in the high bits": _saved(lambda p: _plain(p << 4, HighBit=15)),
}
"""These keep a 12-bit picture's stored values."""

REMAPPED = {
    "MONOCHROME1": _saved(_monochrome1),
    "MONOCHROME1 and INVERSE": _saved(lambda p: _monochrome1(p, PresentationLUTShape="INVERSE")),
    "MONOCHROME2 and INVERSE": _saved(lambda p: _plain(TOP - p, PresentationLUTShape="INVERSE")),
    "16 bits": _saved(lambda p: radiograph_dataset(p * 16)),
    "signed": _saved(_signed),
    "signed JPEG lossless": _by_dcmtk("dcmcjpeg", "+e1", make=_signed),
    "signed JPEG-LS": _by_dcmtk("dcmcjpls", make=_signed),
    "signed RLE": _by_dcmtk("dcmcrle", make=_signed),
    "signed JPEG 2000": _saved(_signed_jpeg_2000),
    "negative slope": _saved(lambda p: _plain(TOP - p, RescaleSlope=-2, RescaleIntercept=9000)),
    "narrow window": _saved(lambda p: _plain(p, WindowCenter=500, WindowWidth=100)),
    "sigmoid window": _saved(_sigmoid),
    "modality LUT": _saved(_curved("ModalityLUTSequence")),
    "VOI LUT": _saved(_curved("VOILUTSequence")),
    "VOI LUT, implicit": _by_dcmtk("dcmconv", "+ti", make=_curved("VOILUTSequence")),
    "VOI LUT, big endian": _by_dcmtk("dcmconv", "+tb", make=_curved("VOILUTSequence")),
}
"""These store other values that show the same picture."""

LOSSY = {
    "8 bits": _saved(_bytes),
    "8 bits, big endian": _by_dcmtk("dcmconv", "+tb", make=_bytes),
    "RGB": _saved(_rgb),
    "RGB in planes": _saved(_planar_rgb),
    "RGB RLE": _by_dcmtk("dcmcrle", make=_rgb),
    "RGB JPEG lossless": _by_dcmtk("dcmcjpeg", "+e1", make=_rgb),
    "RGB JPEG-LS": _by_dcmtk("dcmcjpls", "+in", make=_rgb),
    "YBR JPEG baseline": _by_dcmtk("dcmcjpeg", "+eb", "+q", "95", make=_rgb),
    "JPEG baseline": _by_dcmtk("dcmcjpeg", "+eb", "+q", "95"),
    "JPEG 12-bit": _by_dcmtk("dcmcjpeg", "+ee"),
    "JPEG-LS near-lossless": _by_dcmtk("dcmcjpls", "+en"),
    "JPEG 2000 lossy": _compressed(uid.JPEG2000, lambda p: jpeg_2000(p, level=60, reversible=False)),
    "HTJ2K lossy": _compressed(uid.HTJ2K, lambda p: imagecodecs.htj2k_encode(p, 0.0001, reversible=False)),
}
"""These lose a little."""

EVERY_WAY = EXACT | REMAPPED | LOSSY


def stored_as(way, picture, folder):
    """Write a 12-bit picture, bone bright, and return the file."""
    path = folder / f"{way}.dcm"
    EVERY_WAY[way](picture, path)
    return path


def assert_same_picture(found, expected, tolerance):
    """Equal but for brightness and contrast, within a share of the range."""
    found, expected = ((each - each.mean()) / each.std() for each in (found * 1.0, expected * 1.0))
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= tolerance * np.ptp(expected)
