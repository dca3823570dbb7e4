# shellcheck shell=sh
# Writes the base images to $1, as an archive for `docker load`: this machine's busybox and Python, in one layer.
set -eu
archive=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/root"
cd "$work/root"

mkdir -p bin usr/bin etc root
mkdir -m 1777 tmp
cp "$(command -v busybox)" bin/busybox
busybox --list | grep -vx busybox | python3 -I -S -c '
import os, sys
for applet in sys.stdin.read().split(): os.symlink("busybox", "bin/" + applet)'
ln -s /bin/env usr/bin/env
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >etc/group

python=$(readlink -f /usr/bin/python3)
cp "$python" usr/bin/python3
ln -s python3 usr/bin/python
# Only these modules and what they import are taken, with their byte code: the whole library would slow every boot.
python3 -I -S -c '
import argparse, base64, csv, datetime, encodings.ascii, encodings.idna, encodings.latin_1, getpass, glob, html
import http.server, json, locale, logging, math, os, pathlib, platform, queue, random, runpy, pkgutil, shlex, signal
import site, _sitebuiltins, socket, subprocess, sys, tempfile, textwrap, threading, time, traceback, typing
import contextlib, dataclasses, secrets, urllib.request
argparse.ArgumentParser().format_help()
for module in list(sys.modules.values()):
    spec = getattr(module, "__spec__", None)
    for path in getattr(module, "__file__", None), getattr(spec, "cached", None):
        if path and os.path.isfile(path) and not any(big in path for big in ("/_ssl.", "/_hashlib.")): print(path)
' >../files
{ echo "$python" && command -v busybox && grep '\.so$' ../files; } | xargs ldd 2>/dev/null |
	awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' >../libraries
sort -u ../files ../libraries | xargs cp --parents --dereference --preserve=timestamps -t .

tar -cf ../layer.tar .
cd ..
layer=$(sha256sum layer.tar | cut -d ' ' -f 1)
config() {
	printf '{"architecture": "%s", "os": "linux", "created": "2025-01-01T00:00:00Z", "history": [{"created": "2025-01-01T00:00:00Z"}],
		"config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"%s], "Cmd": ["sh"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]}}' \
		"$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" "$1" "$layer"
}
config '' >base.json
config ', "NVIDIA_VISIBLE_DEVICES=all"' >cuda.json
echo '[{"Config": "base.json", "Layers": ["layer.tar"], "RepoTags": ["lab/base:latest", "python:3-slim"]},
	{"Config": "cuda.json", "Layers": ["layer.tar"], "RepoTags": ["lab/cuda:latest"]}]' >manifest.json
tar -cf "$archive" manifest.json base.json cuda.json layer.tar
