"""The whole config, and the checks that span its sections."""

from collections.abc import Collection, Iterable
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
from censusgrid.config.derived import check_lineage, no_such
from censusgrid.config.downloads import Download
from censusgrid.config.fields import Name, OneOrMore, Section
from censusgrid.config.methods import (
    BASELINE,
    METHODS,
    Blend,
    Learners,
    Neural,
    NeuralStaged,
    Pycnophylactic,
    Regressions,
    Stepwise,
    TrainingGrid,
    Weighted,
    check_weight,
)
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
Covariates = Annotated[
    _ByName, BeforeValidator(expanded_sets, json_schema_input_type=_ByName | str | list[Any])
]


class Study(Section):
    """Everything that a run needs to know. Only `census` is required."""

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
    covariates: Covariates = Field(default_factory=dict)
    """Layers that tell where people live, by name. `open` downloads a set for any place."""
    methods: OneOrMore[str] = Field(default=["blend", "rfrk"])
    """The methods to run. The first is the one published."""
    control: str | None = None
    """Keep counts only down to this level. Finer ones still train the models."""
    blend: Blend = Field(default_factory=Blend)
    """Settings of the default method."""
    stepwise: Stepwise = Field(default_factory=Stepwise)
    """Settings of the stepwise methods."""
    learners: Learners = Field(default_factory=Learners)
    """Settings of `dasymetric_rf`, `xgboost`, `cubist` and `stack`."""
    regressions: Regressions = Field(default_factory=Regressions)
    """Settings of `ols` and the geographically weighted regressions."""
    uncorrected: bool = False
    """Also write each model's density as it is before kriging and correction."""
    pycnophylactic: Pycnophylactic = Field(default_factory=Pycnophylactic)
    """Settings of Tobler's smooth surface."""
    weighted: Weighted | None = None
    """The weight by which `weighted` shares out the counts. That method requires it."""
    neural: Neural = Field(default_factory=Neural)
    """Settings of the perceptron."""
    neural_staged: NeuralStaged = Field(default_factory=NeuralStaged)
    """Settings of the staged perceptrons."""
    training_grid: TrainingGrid | None = None
    """Fine counts that `neural` and `neural_staged` learn from. Default: they learn from units."""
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
    """Changes and additions to `config/catalogue.yaml`, such as an address that has moved."""

    _file: Path | None = None
    _downloads: "dict[str, Download | Extract]" = PrivateAttr(default_factory=dict)
    _relative_folders: dict[Path, str] = PrivateAttr(default_factory=dict)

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
        gathered = context or {}
        self._file = gathered.get("file")
        self._downloads = gathered.get("downloads", {})
        self._relative_folders = gathered.get("relative_folders", {})

    @model_validator(mode="after")
    def _check_across_sections(self) -> Self:
        check_names(self)
        return self

    @property
    def file(self) -> Path | None:
        """The config that messages name."""
        return self._file

    def download(self, key: str) -> "Download | Extract":
        return self._downloads[key]

    def relative_folders(self) -> dict[Path, str]:
        """Folders of inputs that lie within the config's, or that it names by a relative path."""
        return self._relative_folders

    def validated_methods(self) -> list[str]:
        chosen = self.methods[:1] if self.validation.methods is None else self.validation.methods
        return list(dict.fromkeys([*chosen, BASELINE])) if chosen else []

    def settings_of(self, method: str) -> Section | None:
        section = METHODS[method].settings
        return getattr(self, section) if section else None


def invalid_config(file: Path | None, problems: Iterable[str]) -> InputError:
    heading = f"{file} is not a valid config:" if file else "These settings are not valid:"
    return InputError("\n  ".join([heading, *problems]))


def check_names(study: "Study") -> None:
    """Of the methods, levels, covariates and files that one section takes from another."""
    _check_among("methods", "method", study.methods, METHODS)
    if len(set(study.methods)) < len(study.methods):
        raise ValueError("methods: one is listed twice")
    study.learners.check_installed(study.methods)
    if absent := set(study.validation.methods or []) - {*study.methods, BASELINE}:
        raise ValueError(
            f"validation.methods: {listing(sorted(absent))} is not in `methods`, which are "
            f"{listing(study.methods, 40)}"
        )
    levels = [level.name for level in study.census.levels]
    _check_among("control", "level", [] if study.control is None else [study.control], levels)
    if len({name.casefold() for name in study.covariates}) < len(study.covariates):
        raise ValueError("covariates: two names differ only by case")
    check_lineage(study.covariates)
    if "weighted" in study.methods:
        check_weight(study.weighted, study.covariates)
    mapped = [f"{key}.{name}" for key in ("compare", "covariates") for name in getattr(study, key)]
    _check_among("publication.share", "input", study.publication.share, mapped)
    inputs = [*dict(readers(study)), CATALOGUE]
    _check_among("publication.public_urls", "input", study.publication.public_urls, inputs)
    if study.catalogue:
        # Most studies do without it, and it is slow to import.
        from censusgrid.config.catalogue import load_catalogue

        load_catalogue(study.catalogue)


def _check_among(key: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: {no_such(kind, name, known)}")
