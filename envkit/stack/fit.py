"""Keep the stacks that fit a machine, or say why none does."""

from __future__ import annotations

from collections.abc import Callable

from envkit.errors import NoStackError
from envkit.machine.model import Gpu, Machine, driver_advice, numbers
from envkit.machine.platforms import platform_named
from envkit.recipe.model import Recipe
from envkit.stack.candidates import Candidate
from envkit.stack.driver import Shortfall, shortfalls
from envkit.stack.tables import toolkits


class GpuRefusal(NoStackError):
    """Only the GPU is in the way. Its `next` holds the ways to keep the GPU, if there are any."""


class Fit:
    """The surviving candidates, best first, and what ruled out the better ones."""

    def __init__(self, candidates: list[Candidate], recipe: Recipe, machine: Machine) -> None:
        self.left = candidates
        self.limits: list[str] = []
        self._recipe = recipe
        self._machine = machine
        self._framework = candidates[0].framework
        self._wheels()
        self._avx()
        self._glibc()
        if self.left[0].toolkit:
            self._gpu_builds()
            for gpu in machine.visible_gpus:
                self._capability(gpu)
            self._driver()

    def _keep(self, test: Callable[[Candidate], bool], limit: str) -> bool:
        """Apply a test. When nothing passes, the list stays, to explain the refusal from."""
        passing = [candidate for candidate in self.left if test(candidate)]
        if passing:
            if passing[0] is not self.left[0]:
                self.limits.append(limit)
            self.left = passing
        return bool(passing)

    def _refuse(
        self, what: str, fault: str, found: str, needs: str, *steps: str, gpu: bool = False
    ) -> NoStackError:
        return (GpuRefusal if gpu else NoStackError)(
            f"{self._recipe.name} has no build that runs on {what}",
            fault=fault,
            found=found,
            needs=needs,
            next="\nor ".join(step for step in steps if step),
        )

    def _wheels(self) -> None:
        platform = self._machine.platform
        known = platform_named(platform)
        if self.left[0].toolkit and not known.system.has_cuda:
            found, needs = f"{known.system.title}, for which there is no CUDA", "Linux or Windows"
            raise self._refuse("a Mac's GPU", "platform_unsupported", found, needs, gpu=True)
        if not known.usual and not self._keep(lambda c: platform in c.release.also_on, platform):
            offered = [r.series for r in self._framework.releases if platform in r.also_on]
            raise self._refuse(
                platform,
                "platform_unsupported",
                f"{self.left[0].series}, which is not published for it",
                f"{self._framework.title} {offered[-1]} to {offered[0]}" if offered else "",
                "use Linux or Windows",
                f"allow such a release in {self._recipe.path}",
            )

    def _avx(self) -> None:
        if self._machine.avx is False and self._framework.avx:
            raise self._refuse(
                "this CPU",
                "cpu_lacks_avx",
                f"{self._machine.cpu or 'a CPU'}, without AVX",
                f"AVX ({self._framework.avx})",
                "use another machine",
                "in a virtual machine, pass the host's CPU type through",
            )

    def _glibc(self) -> None:
        glibc = self._machine.glibc
        if glibc and not self._keep(lambda c: numbers(c.glibc) <= numbers(glibc), f"glibc {glibc}"):
            raise self._refuse(
                "this Linux",
                "glibc_too_old",
                "a C library other than glibc" if glibc == "0" else f"glibc {glibc}",
                f"glibc {min((c.glibc for c in self.left), key=numbers)} or newer",
                "use a newer distribution, or a container that has one",
            )

    def _gpu_builds(self) -> None:
        platform = self._machine.platform
        wsl = "run envkit inside WSL 2"
        if not any(release.gpu for release in self._framework.releases):
            found, needs = self._framework.title, "a release of it that envkit can set up for one"
            step = f"describe its GPU build in {self._framework.folder / 'releases.toml'}"
            raise self._refuse("a GPU", "no_stack", found, needs, step, gpu=True)
        if not self._keep(lambda c: platform in c.release.gpu, "native Windows"):
            raise self._refuse(
                "a GPU under native Windows",
                "windows_native_no_gpu",
                f"{self.left[-1].series} or newer",
                self._framework.windows,
                wsl,
                gpu=True,
            )
        if not self._keep(lambda c: bool(c.toolkit and platform in c.toolkit.packages), platform):
            offered = [t.cuda for t in toolkits() if platform in t.packages]
            raise self._refuse(
                f"a GPU under {platform}",
                "no_stack",
                f"{self.left[0].series}, which the recipe ties to another CUDA",
                f"CUDA {' or '.join(offered)}",
                wsl,
                gpu=True,
            )

    def _capability(self, gpu: Gpu) -> None:
        capability = gpu.compute_capability
        if self._keep(lambda c: not c.why_unfit(capability), f"compute capability {capability}"):
            return
        oldest = min(self.left, key=lambda c: numbers(c.capabilities[0]))
        newest = max(self.left, key=lambda c: numbers(c.capabilities[1]))
        too_old = numbers(capability) < numbers(oldest.capabilities[0])
        best = oldest if too_old else newest
        assert best.toolkit
        limit = best.why_unfit(capability)
        cudnn = f", cuDNN {best.toolkit.cudnn}" if best.toolkit.cudnn else ""
        others = [g.uuid for g in self._machine.visible_gpus if g is not gpu and g.uuid]
        raise self._refuse(
            "this GPU",
            "gpu_arch_unsupported",
            str(gpu),
            f"{limit} ({best.series}, CUDA {best.toolkit.cuda}{cudnn})",
            f"hide it with CUDA_VISIBLE_DEVICES={','.join(others)}" if others else "",
            "" if too_old else self._recipe.advice.gpu_too_new,
            gpu=True,
        )

    def _driver(self) -> None:
        machine = self._machine
        cards = [gpu.compute_capability for gpu in machine.visible_gpus]

        def worst(candidate: Candidate) -> Shortfall | None:
            assert candidate.toolkit
            found = shortfalls(machine, candidate.toolkit.cuda, candidate.release.ptx_for(cards))
            return max(found, key=lambda lack: numbers(lack.needed), default=None)

        if not self._keep(lambda c: not worst(c), f"driver {machine.driver}"):
            lack = min(filter(None, map(worst, self.left)), key=lambda each: numbers(each.needed))
            why = {
                "cuda": f"CUDA {lack.subject}",
                "gpu": "the first that supports this GPU",
                "ptx": f"it has to compile CUDA {lack.subject}'s PTX code for this GPU",
            }
            raise self._refuse(
                "this driver",
                "driver_too_old",
                f"driver {machine.driver}",
                f"{lack.needed} or newer ({why[lack.cause]})",
                driver_advice(machine, lack.needed),
                gpu=True,
            )
