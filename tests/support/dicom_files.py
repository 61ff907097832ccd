"""Small DICOM files for tests."""

import io

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.encaps import encapsulate
from pydicom.tag import Tag


def ramp(rows=96, columns=80):
    """A 12-bit picture with a bright spot, unlike itself when turned or mirrored."""
    y, x = np.mgrid[:rows, :columns]
    spot = np.exp(-((x / columns - 0.3) ** 2 + (y / rows - 0.6) ** 2) / 0.01)
    noise = np.random.default_rng(0).normal(0, 6, (rows, columns))
    return (200 + 1500 * y / rows + 600 * x / columns + 1500 * spot + noise).astype(np.uint16)


def radiograph_dataset(pixels=None, **attributes):
    """A DX chest with fresh UIDs. An attribute given as None is removed."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    pixels = ramp() if pixels is None else pixels
    header = {
        "SOPClassUID": uid.DigitalXRayImageStorageForPresentation,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": "DX",
        "PatientName": "Test^Patient",
        "PatientID": "P1",
        "PatientBirthDate": "19600229",
        "PatientSex": "F",
        "StudyDate": "20240301",
        "StudyTime": "101500",
        "StudyID": "S1",
        "AccessionNumber": "A17",
        "BodyPartExamined": "CHEST",
        "ViewPosition": "PA",
        "PixelSpacing": [0.2, 0.2],
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 3 if pixels.ndim == 3 else 1,
        "PlanarConfiguration": 0 if pixels.ndim == 3 else None,
        "PhotometricInterpretation": "RGB" if pixels.ndim == 3 else "MONOCHROME2",
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "HighBit": attributes.get("BitsStored", 8 * pixels.itemsize) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
    }
    dataset.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", pixels.tobytes())
    return with_attributes(dataset, **header | attributes)


def with_attributes(dataset, **attributes):
    """Set values without validation. Bytes are written as they are, whatever the VR."""
    for keyword, value in attributes.items():
        vr = dictionary_VR(keyword)[-2:]
        if value is None:
            dataset.pop(keyword, None)
        elif isinstance(value, bytes):
            padded = value + b" " * (len(value) % 2)
            dataset[keyword] = RawDataElement(Tag(keyword), vr, len(padded), padded, 0, False, True)
            dataset.set_original_encoding(False, True, dataset._character_set)
        else:
            dataset.add(DataElement(keyword, vr, value, validation_mode=IGNORE))
    return dataset


def encapsulated(dataset, stream, syntax, fragments=1):
    """The dataset with a compressed stream for its pixels."""
    dataset.add(
        DataElement("PixelData", "OB", encapsulate([bytes(stream)], fragments), is_undefined_length=True)
    )
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def to_bytes(dataset):
    file = io.BytesIO()
    dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def save(dataset, path):
    path.write_bytes(to_bytes(dataset))
    return path
