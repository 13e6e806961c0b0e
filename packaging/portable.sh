#!/usr/bin/env bash
# portable.sh WORK OUT: builds fabtop for glibc 2.28 with EL8's gcc 8.5, and leaves a tarball and an .rpm in OUT.
# What it downloads stays in WORK for the next time.
set -euo pipefail
umask 022

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(realpath -m "$1")
out=$(realpath -m "$2")
machine=$(uname -m)
stage=$work/stage
# libcrypto looks for its config and modules under its prefix, so that must be a path that only root can make.
prefix=/opt/fabtop

# conda_env NAME ARGUMENTS...
conda_env() {
    [[ -e $work/$1/complete ]] && return
    rm -rf "${work:?}/$1"
    MAMBA_ROOT_PREFIX=$work/mamba micromamba create -y -q -c conda-forge -p "$work/$1" "${@:2}" >/dev/null
    touch "$work/$1/complete"
}

# conda-forge has no libcsv, and its ncurses cannot read a distribution's terminfo. Debian 11's need no later glibc.
unpack_debian_libraries() {
    local mirror deb apt=(apt-get -qq -o "Dir::State=$work/apt" -o "Dir::Cache=$work/apt" -o APT::Sandbox::User=root
        -o "Dir::Etc::SourceList=$work/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null)
    [[ -d $work/debian ]] && return
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    mkdir -p "$work/apt/lists/partial"
    echo "deb ${mirror:?apt has no Debian source} bullseye main" >"$work/apt/sources.list"
    "${apt[@]}" update
    (cd "$work/apt" && "${apt[@]}" download {libncurses-dev,libtinfo6,libcsv-dev,libcsv3}/bullseye)
    for deb in "$work"/apt/*.deb; do
        dpkg-deb -x "$deb" "$work/apt/unpacked"
    done
    mv "$work/apt/unpacked" "$work/debian"
}

compile() {
    local file debian=$work/debian/usr libs=$work/libs
    mkdir -p "$work/pkgconfig" "$work/static"
    cp -p "$debian"/lib/*/lib{ncursesw,tinfo}.a "$work/static"
    for file in "$libs"/lib/pkgconfig/*.pc; do
        sed "s|$prefix|$libs|g" "$file" >"$work/pkgconfig/${file##*/}"
    done
    rm -rf "$libs"/include/{curses.h,ncurses*,term.h,unctrl.h}
    printf '%s\n' 'Name: ncursesw' 'Description: Debian 11, static' 'Version: 6.2' 'Cflags: -DNCURSES_WIDECHAR=1' \
        "Libs: -L$work/static -lncursesw -ltinfo -ldl" >"$work/pkgconfig/ncursesw.pc"
    PKG_CONFIG_LIBDIR=$work/pkgconfig cmake -S "$root" -B "$work/build" -G Ninja --log-level=NOTICE \
        -DBUILD_TESTING=OFF -DFABTOP_WERROR=ON -DCMAKE_C_COMPILER="$work/gcc/bin/$machine-conda-linux-gnu-gcc" \
        -DCMAKE_C_FLAGS="-isystem $debian/include" -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$libs/lib" \
        -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH="$libs/lib;$(echo "$debian"/lib/*-linux-*)" \
        -DCSV_LIBRARY="$(echo "$debian"/lib/*/libcsv.so.3)" >/dev/null
    cmake --build "$work/build" --target all agent_program agent_main
}

copy_licence() {
    local package
    if package=$(grep -l "\"lib/$1\"" "$work"/libs/conda-meta/*.json); then
        package=$(basename "$package" .json)
        cp -rT "$(find "$work/mamba/pkgs" -type d -path "*/$package/info/licenses" -print -quit)" "$2/${package%-*-*}"
    fi
}

bundle() {
    local library program bundled=$stage/lib/fabtop licences=$stage/share/doc/fabtop/licences
    rm -rf "$stage"
    cmake --install "$work/build" --strip --prefix "$stage" >/dev/null
    mkdir -p "$bundled" "$licences"
    for library in $(ldd "$work"/build/bin/fabtop{,-fabric} | awk -v work="$work/" 'index($3, work) == 1 { print $3 }' | sort -u); do
        strip --strip-unneeded -o "$bundled/${library##*/}" "$library"
        # shellcheck disable=SC2016
        patchelf --set-rpath '$ORIGIN' "$bundled/${library##*/}"
        copy_licence "${library##*/}" "$licences"
    done
    cp "$work/debian/usr/share/doc/libcsv3/copyright" "$licences/libcsv"
    cp "$work/debian/usr/share/doc/libtinfo6/copyright" "$licences/ncurses"
    # The agents carry their C libraries.
    cp /usr/share/doc/musl/copyright "$licences/musl"
    cp /usr/share/doc/libc6/copyright "$licences/glibc"
    cp /usr/share/common-licenses/LGPL-2.1 "$licences"
    for program in fabtop fabtop-fabric; do
        # shellcheck disable=SC2016
        patchelf --set-rpath '$ORIGIN/../lib/fabtop' "$stage/bin/$program"
    done
    chmod -R u+w,go=u-w "$stage"
}

check() {
    local newest
    if grep -rlF -e "$work" -e "$root/" "$stage"; then
        echo "these files name a folder of the build" >&2
        exit 1
    fi
    newest=$(objdump -T "$stage"/bin/fabtop{,-fabric} "$stage"/lib/fabtop/* | grep -o 'GLIBC_2[.0-9]*' | sort -V | tail -n 1)
    if [[ $(printf '%s\n' "$newest" GLIBC_2.28 | sort -V | tail -n 1) != GLIBC_2.28 ]]; then
        echo "the bundle needs $newest" >&2
        exit 1
    fi
}

pack() {
    local name
    name=$("$stage/bin/fabtop" --version | tr ' ' -)
    mkdir -p "$out"
    tar -C "$work" --owner=0 --group=0 --transform "s|^stage|$name|" -czf "$out/$name-$machine.tar.gz" stage
    # It asks for nothing that it carries, and offers its libraries to no other package.
    cpack --config "$work/build/CPackConfig.cmake" -G RPM -B "$out" -D CPACK_INSTALL_CMAKE_PROJECTS= \
        -D "CPACK_INSTALLED_DIRECTORIES=$stage;/usr" -D CPACK_RPM_PACKAGE_AUTOREQPROV=no \
        -D 'CPACK_RPM_PACKAGE_REQUIRES=glibc >= 2.28, openssh-clients, ncurses-base' >/dev/null
}

platform=linux-${machine/x86_64/64}
conda_env gcc "gcc_$platform=8.5" "sysroot_$platform=2.28"
conda_env libs --relocate-prefix "$prefix" libuv libssh2 jansson expat zstd rdma-core openssl zlib
unpack_debian_libraries
compile
bundle
check
pack
