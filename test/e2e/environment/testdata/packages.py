"""Builds version argv[2] of the package "greeting" in this folder: as a wheel, or in a conda channel."""
import hashlib, io, json, pathlib, sys, tarfile, zipfile

kind, version = sys.argv[1:]


def wheel():
    info = f"greeting-{version}.dist-info"
    files = {
        "greeting.py": f"def main():\n    print('greeting {version}')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ngreet = greeting:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    pathlib.Path("wheels").mkdir(exist_ok=True)
    with zipfile.ZipFile(f"wheels/greeting-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def conda():
    index = dict(name="greeting", version=version, build="0", build_number=0, depends=[], noarch="generic", subdir="noarch")
    files = {
        "bin/greet": f"#!/bin/sh\necho greeting {version}\n",
        "etc/conda/activate.d/greeting.sh": "export ACTIVATED=yes CUDA_VISIBLE_DEVICES=0,1\n",
    }
    paths = [dict(_path=name, path_type="hardlink", size_in_bytes=len(text), sha256=hashlib.sha256(text.encode()).hexdigest())
             for name, text in files.items()]
    files["info/paths.json"] = json.dumps(dict(paths=paths, paths_version=1))
    files["info/index.json"] = json.dumps(index)
    package = pathlib.Path(f"channel/noarch/greeting-{version}-0.tar.bz2")
    package.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(package, "w:bz2") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    content = package.read_bytes()
    index.update(size=len(content), sha256=hashlib.sha256(content).hexdigest(), md5=hashlib.md5(content).hexdigest())
    package.with_name("repodata.json").write_text(json.dumps({"info": {"subdir": "noarch"}, "packages": {package.name: index}}))


{"wheel": wheel, "conda": conda}[kind]()
