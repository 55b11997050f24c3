#!/usr/bin/env bash
# Installs the committed tree with plain pip, from a wheel and from a git URL, and runs the demo outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv env
pip=(env/bin/pip --quiet --disable-pip-version-check)
"${pip[@]}" wheel --no-deps "$checkout"
for from in ./edged-*.whl "git+file://localhost$checkout"; do
  "${pip[@]}" install --constraint "$checkout/constraints.txt" "$from"
  env/bin/edged demo | tail -n 2
  "${pip[@]}" uninstall --yes edged
done
