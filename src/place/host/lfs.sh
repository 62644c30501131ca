# Stands in for Git LFS's filter on a host that lacks it. The argument is `clean` or `smudge`.
set -e
store=$(git rev-parse --git-common-dir)/lfs
version='version https://git-lfs.github.com/spec/v1'
mkdir -p "$store/tmp"
input=$(mktemp "$store/tmp/XXXXXX")
trap 'rm -f "$input"' EXIT
cat >"$input"
size=$(($(wc -c <"$input")))
id=
if [ "$size" -lt 1024 ] && [ "$(head -n 1 "$input" | tr -d '\0')" = "$version" ]; then
  id=$(sed -n 's/^oid sha256:\([0-9a-f]*\)$/\1/p' "$input")
fi
folder() {
  printf '%s/objects/%s\n' "$store" "$(echo "$id" | sed 's|\(..\)\(..\).*|\1/\2|')"
}
if [ "$1" = smudge ] && [ -n "$id" ] && [ -f "$(folder)/$id" ]; then
  cat "$(folder)/$id"
elif [ "$1" = smudge ] || [ -n "$id" ] || [ "$size" = 0 ]; then
  cat "$input"
else
  id=$({ sha256sum || shasum -a 256; } <"$input" 2>/dev/null)
  id=${id%% *}
  mkdir -p "$(folder)"
  mv -f "$input" "$(folder)/$id"
  printf '%s\noid sha256:%s\nsize %s\n' "$version" "$id" "$size"
fi
