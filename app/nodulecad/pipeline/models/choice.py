"""The model in use. It is kept in the database, so that every process agrees on it."""

from functools import cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from nodulecad.pipeline.runtime import Runtime
from nodulecad.radiograph.detection import resolve
from nodulecad.radiograph.markers import LungSegmenter, Method
from nodulecad.settings import Settings
from nodulecad.storage.model_folders import folder_name, kept_folder, replacing_files
from nodulecad.storage.model_switches import latest_model


class ModelChoice(BaseModel):
    """What the settings METHOD, LUNGS and MODELS_DIR choose, for radiographs and CT. It is stored data."""

    model_config = ConfigDict(frozen=True)

    method: Method
    lungs: LungSegmenter
    folder: str | None = Field(description="Its files' copy in DATA_DIR/models. Null for the shipped ones.")
    source: str | None = Field(description="The folder that they were copied from.")

    @classmethod
    def of(cls, settings: Settings) -> Self:
        folder = _folder_at_start(settings.models_dir)
        source = str(settings.models_dir) if folder else None
        return cls(method=resolve(settings.method), lungs=settings.lungs, folder=folder, source=source)

    def is_same(self, other: Self) -> bool:
        return (self.method, self.lungs, self.folder) == (other.method, other.lungs, other.folder)

    def applied_to(self, runtime: Runtime) -> Settings:
        """A process whose own settings have this model keeps them, and so the weights that it has loaded."""
        if self.is_same(self.of(runtime.settings)):
            return runtime.settings
        folder = kept_folder(runtime.files, self.folder) if self.folder else None
        return runtime.settings.model_copy(
            update={"method": self.method, "lungs": self.lungs, "models_dir": folder}
        )

    def __str__(self) -> str:
        files = f"the files from {self.source}" if self.folder else "the shipped files"
        return f"{self.method} with {self.lungs} lungs and {files}"


def model_in_use(runtime: Runtime, session: Session) -> ModelChoice:
    stored = latest_model(session)
    return ModelChoice.model_validate(stored) if stored else ModelChoice.of(runtime.settings)


def analysis_settings(runtime: Runtime, session: Session) -> Settings:
    """This process's settings, with the METHOD, LUNGS and MODELS_DIR of the model in use."""
    return model_in_use(runtime, session).applied_to(runtime)


@cache
def _folder_at_start(models_dir: Path | None) -> str | None:
    return folder_name(replacing_files(models_dir)) if models_dir else None
