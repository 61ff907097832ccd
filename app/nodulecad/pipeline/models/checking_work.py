"""Loading a model's files, to learn its names and that it can run."""

from pydantic import BaseModel, Field

from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.network_files import CALIBRATION_FILE, CT_FILES
from nodulecad.model_files import load_network, model_file
from nodulecad.pipeline.modalities.ct_search_work import weights_name
from nodulecad.radiograph.detection import Detector
from nodulecad.settings import Settings


class ModelNames(BaseModel):
    radiograph: str = Field(description="As in the `model` of a radiograph's analysis.")
    ct: str = Field(description="Of our own CT detector.")


def check_model(settings: Settings) -> ModelNames:
    """Raises where a file is damaged. The shipped CT networks are left unloaded, to spare the memory."""
    folder = settings.models_dir
    detector = Detector(settings.method, folder, lungs=settings.lungs)
    detector.load()
    Calibration.parse(model_file(CALIBRATION_FILE, folder).read_bytes(), CALIBRATION_FILE)
    for file in (model_file(name, folder) for name in CT_FILES):
        if file.suffix == ".onnx" and file.parent == folder:
            load_network(file)
    return ModelNames(radiograph=detector.model, ct=weights_name(folder))
