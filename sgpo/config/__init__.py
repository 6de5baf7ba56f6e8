"""`sgpo.toml`: its keys, their defaults and what they mean."""

from sgpo.config.harness import HarnessConfig
from sgpo.config.limits import BudgetConfig, ChecksConfig
from sgpo.config.models import ModelConfig
from sgpo.config.proposer import ProposerConfig, ProposerKind
from sgpo.config.root import Config, load_config
from sgpo.config.sandbox import SandboxConfig
from sgpo.config.scorer import Milestone, ScorerConfig
from sgpo.config.search import METHODS, ArchivePolicy, ReleaseConfig, SearchConfig
from sgpo.config.tasks import TasksConfig

__all__ = [
    "METHODS",
    "ArchivePolicy",
    "BudgetConfig",
    "ChecksConfig",
    "Config",
    "HarnessConfig",
    "Milestone",
    "ModelConfig",
    "ProposerConfig",
    "ProposerKind",
    "ReleaseConfig",
    "SandboxConfig",
    "ScorerConfig",
    "SearchConfig",
    "TasksConfig",
    "load_config",
]
