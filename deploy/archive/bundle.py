"""Makes an installation of Tandem self-contained: adds a compiler, every library but glibc's, and their licences."""

import argparse
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

GLIBC_PARTS = re.compile(r"(lib(c|dl|m|pthread|resolv|rt|util)|ld-linux-x86-64)\.so")
CXX_LIBRARY = "libstdc++.so.6"
CXX_ALIAS = "libstdc++-tandem.so.6"
# A process must have only one of these two, so they keep their names.
ONE_IN_A_PROCESS = (CXX_LIBRARY, "libgcc_s.so.1")
# Whose headers or bitcode are inside Tandem's own programs.
COMPILED_IN_FROM_CONDA = ("cli11", "nlohmann_json", "spirv-headers")
FROM_DEBIAN = ("gemmi-dev", "libclc-22", "libcsv3", "opencl-c-headers")
# As SQLite states it.
PUBLIC_DOMAIN = "blessing"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    licence: str
    texts: Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def fingerprint(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:6]


class Bundle:
    def __init__(self, root: Path, conda_prefixes: list[Path], patchelf: Path, glibc: str) -> None:
        self.root = root
        self.patchelf = patchelf
        self.glibc = glibc
        self.owners: dict[Path, Package] = {}
        self.used: set[Package] = set()
        for prefix in conda_prefixes:
            for record_file in prefix.glob("conda-meta/*.json"):
                record = json.loads(record_file.read_text())
                texts = Path(record["extracted_package_dir"]) / "info/licenses"
                package = Package(record["name"], record["version"], record.get("license", ""), texts)
                self.owners.update({prefix / file: package for file in record["files"]})
                if package.name in COMPILED_IN_FROM_CONDA:
                    self.used.add(package)

    def copy(self, source: str | Path, target: str | Path) -> None:
        original = Path(source).resolve()
        if original in self.owners:
            self.used.add(self.owners[original])
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, target)

    def copy_folder(self, source: Path, target: Path) -> None:
        shutil.copytree(source, target, copy_function=self.copy)

    def add_object(self, source: Path, target: Path, folders: list[Path]) -> None:
        self.copy(source, target)
        output_of("strip", "--strip-unneeded", target)
        self.relink(target, folders)

    def add_library(self, name: str, folders: list[Path]) -> str:
        """Returns the name by which to ask for it. That is a new one, since the loader would take a library of the
        old name that a program or a GPU driver has loaded, whatever its version."""
        source = next((folder / name for folder in folders if (folder / name).exists()), None)
        if source is None:
            sys.exit(f"{name} is in none of {', '.join(map(str, folders))}")
        if name not in ONE_IN_A_PROCESS:
            name = name.replace(".so", f"-{fingerprint(source)}.so", 1)
        target = self.root / "lib" / name
        if not target.exists():
            self.add_object(source, target, folders)
            output_of(self.patchelf, "--set-soname", name, target)
        return name

    def relink(self, file: Path, folders: list[Path], further_path: str = "") -> None:
        """Has a program or library find all that it needs in the bundle."""
        self.check_glibc(file)
        needed = output_of(self.patchelf, "--print-needed", file).split()
        renamings = []
        for name in needed:
            if not GLIBC_PARTS.match(name):
                bundled = self.add_library(name, folders)
                renamings += ["--replace-needed", name, CXX_ALIAS if name == CXX_LIBRARY else bundled]
        if renamings:
            output_of(self.patchelf, *renamings, file)
        # Where the process already has an older C++ library, that one comes first and holds all state, and the alias
        # supplies only the newer functions. Otherwise both names lead to one file.
        if CXX_LIBRARY in needed:
            output_of(self.patchelf, "--add-needed", CXX_LIBRARY, file)
        libraries = f"$ORIGIN/{os.path.relpath(self.root / 'lib', file.parent)}"
        output_of(self.patchelf, "--set-rpath", libraries + further_path, file)

    def check_glibc(self, file: Path) -> None:
        def numbers(version: str) -> list[int]:
            return [int(part) for part in version.split(".")]

        for version in re.findall(r"Name: GLIBC_([0-9.]+)", output_of("readelf", "--version-info", file)):
            if numbers(version) > numbers(self.glibc):
                sys.exit(f"{file} needs glibc {version}, which is newer than {self.glibc}")

    def write_licences(self, gcc_exception: Path) -> None:
        folder = self.root / "share/doc/tandem/third-party"
        lines = ["From conda-forge, whose recipes name each version's source:"]
        for package in sorted(self.used, key=lambda package: (package.name, package.version)):
            if re.search(r"\bA?GPL", package.licence) and "exception" not in package.licence:
                sys.exit(f"{package.name} is under {package.licence}, so it cannot be bundled")
            own_folder = folder / f"{package.name}-{package.version}"
            if package.texts.is_dir():
                shutil.copytree(package.texts, own_folder, dirs_exist_ok=True)
            elif "GCC-exception" in package.licence:
                own_folder.mkdir(parents=True, exist_ok=True)
                shutil.copy(gcc_exception, own_folder)
            elif package.licence != PUBLIC_DOMAIN:
                sys.exit(f"{package.name} has no licence in {package.texts}")
            lines.append(f"  {package.name} {package.version}: {package.licence}")
        lines.append("From Debian:")
        for name in FROM_DEBIAN:
            self.copy(f"/usr/share/doc/{name}/copyright", folder / name / "copyright")
            lines.append(f"  {name} {output_of('dpkg-query', '--show', '--showformat=${Version}', name)}")
        lines.append("common-licenses/ has the texts that these only name.")
        shutil.copytree("/usr/share/common-licenses", folder / "common-licenses", symlinks=True)
        (folder / "README").write_text("\n".join(lines) + "\n")


def add_compiler(bundle: Bundle, conda: Path) -> None:
    """clang, lld, OpenMP and GCC's C++ headers. The C library's headers are the machine's own."""
    toolchain = bundle.root / "lib/toolchain"
    for program in ("clang++", "ld.lld"):
        bundle.add_object(conda / "bin" / program, toolchain / "bin" / program, [conda / "lib"])
    bundle.add_object(conda / "lib/libomp.so", bundle.root / "lib/libomp.so", [conda / "lib"])
    bundle.copy(conda / "include/omp.h", bundle.root / "include/omp.h")
    (toolchain / "bin/clang++.cfg").write_text("-fuse-ld=lld\n")
    (clang_headers,) = conda.glob("lib/clang/[0-9][0-9]/include")
    (gcc,) = conda.glob("lib/gcc/*/*")
    for folder in (clang_headers, gcc):
        bundle.copy_folder(folder, toolchain / folder.relative_to(conda))
    for_linking = toolchain / gcc.relative_to(conda)
    (for_linking / "libstdc++.so").symlink_to(os.path.relpath(bundle.root / "lib" / CXX_LIBRARY, for_linking))
    (for_linking / "libgcc_s.so").symlink_to(os.path.relpath(bundle.root / "lib/libgcc_s.so.1", for_linking))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the installation")
    parser.add_argument("--conda", type=Path, required=True, help="the prefix that it was built with")
    parser.add_argument("--translator", type=Path, required=True, help="the prefix of llvm-spirv-15")
    parser.add_argument("--borrowed", type=Path, required=True, help="the prefix of what it took from Debian")
    parser.add_argument("--glibc", required=True, help="the newest version that any file may need")
    given = parser.parse_args()
    root, conda, translator = given.root, given.conda.resolve(), given.translator.resolve()

    bundle = Bundle(root, [conda, translator], conda / "bin/patchelf", given.glibc)
    folders = [conda / "lib", given.borrowed / "lib"]
    for file in [*root.glob("bin/*"), *root.glob("libexec/*"), *root.glob("lib/libtandem-*")]:
        if not file.is_symlink():
            bundle.relink(file, folders, ":$ORIGIN/../lib/blas" if file.name == "tandem-executor" else "")
    # It is loaded by its usual name, so it is kept from users' programs, which search lib/.
    bundle.add_object(conda / "lib/libopenblas.so.0", root / "lib/blas/libopenblas.so.0", folders)
    bundle.add_object(translator / "bin/llvm-spirv-15", root / "lib/toolchain/bin/llvm-spirv-15", [translator / "lib"])
    add_compiler(bundle, conda)
    (root / "lib" / CXX_ALIAS).symlink_to(CXX_LIBRARY)

    # Another compiler may link what tandem-c++ has compiled, and its own C++ library may be too old for that.
    link_name = root / "lib/libtandem-sycl.so"
    library = link_name.readlink()
    link_name.unlink()
    link_name.write_text(f"INPUT({library} {CXX_LIBRARY})\n")
    bundle.write_licences(conda / "share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION")


if __name__ == "__main__":
    main()
