"""The whole config, and the checks that span its sections."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from censusgrid.config.assessment import ComparedProduct, Reference, Validation
from censusgrid.config.census import Census, GridSettings
from censusgrid.config.covariates import Covariate
from censusgrid.config.derived import check_covariates
from censusgrid.config.downloads import Download
from censusgrid.config.fields import Name, Section, check_among
from censusgrid.config.methods import BASELINE, Methods
from censusgrid.config.outputs import Exports, Publication, Variable
from censusgrid.config.portable import CATALOGUE, readers
from censusgrid.config.sdg import SdgSetting
from censusgrid.config.sources import Catalogued, Mask, expanded_sets, with_kind
from censusgrid.errors import InputError, listing

if TYPE_CHECKING:
    from censusgrid.config.catalogue import Extract

_ByName = dict[
    Name,
    Annotated[Covariate, BeforeValidator(with_kind, json_schema_input_type=Covariate | Catalogued)],
]
_Covariates = Annotated[
    _ByName, BeforeValidator(expanded_sets, json_schema_input_type=_ByName | str | list[Any])
]


class _Subject(Section):
    """What a study maps, and from which files."""

    name: str = "study"
    """What the results call this study."""
    variable: Variable = Field(default_factory=Variable.population)
    """What is counted. Default: population, in people."""
    years: list[NonNegativeInt] = Field(default_factory=list)
    """The years to map, also between censuses. Default: those of the counts, or 0 if none."""
    census: Census
    """The boundaries and the tables of counts."""
    grid: GridSettings = Field(default_factory=GridSettings)
    """Projection and cell sizes."""
    mask: Mask | None = None
    """Land on which nobody lives, such as water."""
    covariates: _Covariates = Field(default_factory=dict)
    """Layers that tell where people live, by name. `open` downloads a set for any place."""


# The keys come in the order of the bases, from the last to the first, and then these.
class Study(Methods, _Subject):
    """Everything that a run needs to know. Only `census` is required."""

    validation: Validation = Field(default_factory=Validation)
    """Which methods are validated on hidden counts."""
    reference: dict[Name, Reference] = Field(default_factory=dict)
    """True counts to score against, by name. Nothing that makes a grid reads them."""
    publication: Publication = Field(default_factory=Publication)
    """Authors and terms, for the bundle."""
    exports: Exports = Field(default_factory=Exports)
    """Whole-person grids and tables of cells."""
    compare: dict[Name, ComparedProduct] = Field(default_factory=dict)
    """Other products to [compare with](comparison.md), by name. No model reads them."""
    sdg: SdgSetting = None
    """[SDG indicator 11.3.1](sdg.md). A text stands for `built`, and `true` for the defaults."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds every random choice."""
    simulated: bool = False
    """Whether the files are the simulated city's, which the run writes to `simulated_city/`."""
    catalogue: dict[str, Any] = Field(default_factory=dict)
    """Changes and additions to `config/catalogue.yaml`, such as a URL that has moved."""

    _gathered: dict[str, Any] = PrivateAttr(default_factory=dict)
    """What the sections noted in the context while they were read."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        # YAML reads a key whose entries are all commented out as null.
        data = {key: value for key, value in data.items() if value is not None}
        if not isinstance(data.get("years", []), list):
            data["years"] = [data["years"]]
        if info.context is not None and isinstance(data.get("catalogue"), dict):
            info.context["catalogue_changes"] = data["catalogue"]
        return data

    def model_post_init(self, context: dict[str, Any] | None) -> None:
        self._gathered = context or {}

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        """Those that one section takes from another."""
        check_covariates(self.covariates)
        self.check_methods(self.covariates, [level.name for level in self.census.levels])
        if absent := set(self.validation.methods or []) - {*self.methods, BASELINE}:
            raise ValueError(
                f"validation.methods: {listing(sorted(absent))} is not in `methods`, which are "
                f"{listing(self.methods, 40)}"
            )
        maps = [f"{key}.{name}" for key in ("compare", "covariates") for name in getattr(self, key)]
        check_among("publication.share", "input", self.publication.share, maps)
        inputs = [*dict(readers(self)), CATALOGUE]
        check_among("publication.public_urls", "input", self.publication.public_urls, inputs)
        if self.catalogue:
            # Most studies do without it, and it is slow to import.
            from censusgrid.config.catalogue import load_catalogue

            load_catalogue(self.catalogue)
        return self

    def download(self, key: str) -> "Download | Extract":
        return self._gathered["downloads"][key]

    def relative_folders(self) -> dict[Path, str]:
        """Folders of inputs that lie within the config's, or that it names by a relative path."""
        return self._gathered.get("relative_folders", {})

    def invalid(self, problem: str) -> InputError:
        return invalid_config(self._gathered.get("file"), [problem])

    def validated_methods(self) -> list[str]:
        chosen = self.methods[:1] if self.validation.methods is None else self.validation.methods
        return list(dict.fromkeys([*chosen, BASELINE])) if chosen else []


def invalid_config(file: Path | None, problems: Iterable[str]) -> InputError:
    heading = f"{file} is not a valid config:" if file else "These settings are not valid:"
    return InputError("\n  ".join([heading, *problems]))
