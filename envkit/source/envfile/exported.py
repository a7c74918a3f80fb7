"""Files that `conda env export` wrote, which pin every package of one machine."""

from __future__ import annotations

import re
from collections import Counter

from envkit.progress import listed
from envkit.source.envfile.conda_spec import changed
from envkit.source.envfile.model import Dependency, EnvironmentFile, Remarks

_ONLY_ON = {
    "win": r"vc|vc\d+_runtime|vs20\d\d_runtime|vcomp\d+|ucrt|m2w64-.*|m2-.*|msys2-.*|icc_rt"
    r"|pywin32.*|pypiwin32|pywinpty|winpty|win[-_]inet[-_]pton|win32[-_]setctime|wincertstore"
    r"|pyreadline3?|windows-curses|console_shortcut|powershell_shortcut|libwinpthread"
    r"|tensorflow-intel",
    "linux": r"_libgcc_mutex|ld_impl_linux.*|libgcc-ng|libstdcxx(-ng)?|libnsl|libxcrypt|keyutils"
    r"|alsa-lib|.*_linux-(64|aarch64)|triton|nvidia-nccl-cu\d+|secretstorage|jeepney|nccl",
    "osx": r"libcxx(abi)?|appnope|appscript|python\.app|pyobjc.*|.*_osx-(64|arm64)"
    r"|tensorflow-metal",
}
# No one asks for these: the packages that need them bring the versions that their platform has.
_PLUMBING = re.compile(
    r"_.*|lib(?!rosa|clang$|sass).*|xorg-.*|xcb-.*|mkl.*|intel-.*|llvm-openmp|tbb|blas|numpy-base"
    r"|ncurses|readline|tk|xz|bzip2|zlib|zstd|sqlite|openssl|ca-certificates|krb5|dbus|glib.*|icu"
    r"|gst-.*|gstreamer|expat|fontconfig|freetype|gettext|pcre2?|nspr|nss|gmp|mpfr|mpc|gnutls"
    r"|nettle|jpeg|giflib|hdf5|c-ares|re2|snappy|lz4-c|zeromq|attr|pulseaudio.*|jack|wayland"
    r"|mysql-(common|libs)|qt-main|qt-webengine|qtwebkit|tensorflow-io-gcs-filesystem"
    r"|aws-(c-.*|checksums|crt-cpp|sdk-cpp)|azure-.*-cpp|s2n|cyrus-sasl|openldap|pthread-stubs"
)
_NAMES = {"win": "Windows", "linux": "Linux", "osx": "macOS"}


def is_exported(file: EnvironmentFile) -> bool:
    pinned = [d for d in file.conda if re.fullmatch(r"(==)?[\w.!+]+(\.\*)?", d.version)]
    builds = [d for d in pinned if d.build and "*" not in d.build]
    plumbing = [d for d in pinned if _PLUMBING.fullmatch(d.name) or _only_on(d.name)]
    return len(pinned) >= 0.8 * len(file.conda) and (len(builds) >= 2 or len(plumbing) >= 3)


def for_this_platform(
    file: EnvironmentFile, dependencies: list[Dependency], remarks: Remarks
) -> list[Dependency]:
    origin, here = _origin(file), file.platform.partition("-")[0]
    if origin in (None, here):
        return dependencies
    kept, dropped = [], []
    for found in dependencies:
        if _only_on(found.name) == origin or (
            _PLUMBING.fullmatch(found.name) and (found.conda or "tensorflow" in found.name)
        ):
            dropped.append(found.name)
        elif found.name == "python":  # Not every patch is built for every platform.
            series = re.sub(r"^(?:==)?(\d+\.\d+)[\d.*]*$", r"\1.*", found.version)
            kept.append(changed(found, version=series, build=""))
        else:
            kept.append(changed(found, build="") if found.conda else found)
    assert origin
    remarks.warnings.append(
        f"{file.path.name} was exported on {_NAMES[origin]}, so its versions are kept and its "
        "build strings are not" + (f". Left to the solver: {listed(dropped)}" if dropped else "")
    )
    return kept


def _only_on(name: str) -> str | None:
    return next((system for system, names in _ONLY_ON.items() if re.fullmatch(names, name)), None)


def _origin(file: EnvironmentFile) -> str | None:
    votes = Counter(filter(None, (_only_on(found.name) for found in file.conda)))
    if votes:
        return votes.most_common(1)[0][0]
    homes = {"win": r"[A-Za-z]:[/\\]", "osx": "/Users/", "linux": "/home/"}
    prefix = file.prefix.text if file.prefix else ""
    return next((system for system, home in homes.items() if re.match(home, prefix)), None)
