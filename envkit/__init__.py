"""GPU Python environments that prove they work. docs/api.md describes this API."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from envkit.benchmark.comparison import Comparison
    from envkit.benchmark.result import BenchResult
    from envkit.environment.additions import Additions
    from envkit.errors import EnvkitError, InputError, NoStackError, WorkError
    from envkit.faults.outcome import Check, Finding
    from envkit.logs.diagnose import Explanation
    from envkit.machine.detect import describe_machine, detect_machine
    from envkit.machine.model import Gpu, Machine
    from envkit.matrix.result import CellResult, MatrixInterrupted, MatrixResult
    from envkit.matrix.select import Job
    from envkit.progress import Progress
    from envkit.recipe.load import shipped_recipes
    from envkit.report import Diagnosis, Fix, Report
    from envkit.stack.plan import Plan
    from envkit.views.info import Info
    from envkit.views.locked import LockResult
    from envkit.workflows.bench import bench, save_result
    from envkit.workflows.change import install, restore, uninstall, update
    from envkit.workflows.clean import Cleaning, clean
    from envkit.workflows.collector import write_collector
    from envkit.workflows.compare import compare
    from envkit.workflows.create import create
    from envkit.workflows.create_from import Reproduction, create_from
    from envkit.workflows.doctor import doctor, doctor_from, write_report
    from envkit.workflows.explain import explain
    from envkit.workflows.export import Exported, export
    from envkit.workflows.fix import fix, undo
    from envkit.workflows.info import info
    from envkit.workflows.init import NewRecipe, init
    from envkit.workflows.lock import lock
    from envkit.workflows.manage import list_environments, remove
    from envkit.workflows.matrix import matrix_jobs, run_matrix
    from envkit.workflows.pack import Packed, pack
    from envkit.workflows.run import run
    from envkit.workflows.verify import verify

__version__ = "0.1.0"

__all__ = [
    "Additions", "BenchResult", "CellResult", "Check", "Cleaning", "Comparison", "Diagnosis",
    "EnvkitError", "Explanation", "Exported", "Finding", "Fix", "Gpu", "Info", "InputError", "Job",
    "LockResult", "Machine", "MatrixInterrupted", "MatrixResult", "NewRecipe", "NoStackError",
    "Packed", "Plan", "Progress", "Report", "Reproduction", "WorkError", "bench", "clean",
    "compare", "create", "create_from", "describe_machine", "detect_machine", "doctor",
    "doctor_from", "explain", "export", "fix", "info", "init", "install", "list_environments",
    "lock", "matrix_jobs", "pack", "remove", "restore", "run", "run_matrix", "save_result",
    "shipped_recipes", "undo", "uninstall", "update", "verify", "write_collector", "write_report",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """Make one of the imports above on its first use, so that the command line starts quickly."""
    if name in __all__:
        import ast
        from importlib import import_module
        from pathlib import Path

        for node in ast.walk(ast.parse(Path(__file__).read_bytes())):
            if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
                return getattr(import_module(str(node.module)), name)
    raise AttributeError(f"module 'envkit' has no attribute {name!r}")
