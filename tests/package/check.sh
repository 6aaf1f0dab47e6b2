#!/bin/bash
# Builds a user's project against takt.
# usage: check.sh packaged BUILD_FOLDER | installed PREFIX | fetched SOURCE_FOLDER | cloned GIT_URL
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$(dirname "$0")" "$scratch/robot"
programs=(robot)

case $1 in
  packaged)
    cpack --config "$2/CPackConfig.cmake" -B "$scratch" -D CPACK_DEBIAN_COMPRESSION_TYPE=zstd
    dpkg-deb --extract "$scratch"/takt_*.deb "$scratch/root"
    set -- installed "$scratch/root/usr"
    ;&
  installed)
    "$2/bin/takt" analyze "$2/share/takt/samples/robot.yaml"
    zgrep -q 'fail.-on.-miss' "$2/share/man/man1/takt-run.1.gz"
    offered=$(bash -c '. "$0/share/bash-completion/completions/takt"; COMP_WORDS=(takt gpu run --policy f) COMP_CWORD=4
      _takt "$0/bin/takt"; echo "${COMPREPLY[@]}"' "$2")
    [ "$offered" = fair ]
    where=-DCMAKE_PREFIX_PATH=$2
    programs+=(soft)
    ;;
  fetched) where=-DFETCHCONTENT_SOURCE_DIR_TAKT=$2 ;;
  cloned) where=-DTAKT_URL=$2 ;;
esac
cmake -S "$scratch/robot" -B "$scratch/build" -G Ninja "$where" -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
cmake --build "$scratch/build" --parallel "$(nproc)" --target "${programs[@]}"
cd "$scratch/build"
if [ "$1" = installed ]; then
  flags=$(PKG_CONFIG_PATH=$(dirname "$(find "$2/lib" -name takt.pc)") pkg-config --cflags --libs takt-{colocation,gpu,placement,servers,trace})
  # shellcheck disable=SC2086 # They are several words.
  c++ "$(find . -path '*soft.dir*' -name '*.o')" $flags -o by-pkg-config
  programs+=(by-pkg-config)
fi
for program in "${programs[@]}"; do "./$program"; done

# One that only runs periodic tasks has nothing of the other parts.
{ ldd robot && nm -C robot; } >contents
! grep -E 'boost::asio|libcuda|takt::gpu::|babeltrace|liburing' contents
