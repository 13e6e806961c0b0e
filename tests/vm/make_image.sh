#!/bin/sh
# make_image.sh FOLDER: leaves a Debian disk image, its kernel and its SSH keys there. It needs root.
set -eu

out=$1
tree=$(mktemp -d /var/tmp/fabtop-vm-XXXXXX)
trap 'rm -rf --one-file-system "$tree"' EXIT
chmod 755 "$tree"

# The guest is of the host's own release, so that the package that is built here fits it.
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $suite" "Origin: Debian" | head -n 1)
if [ -z "$mirror" ]; then
    echo "apt has no Debian source for $suite, which the VM is made from" >&2
    exit 1
fi
# Patterns, since the libraries' packages are renamed from one release to the next.
libraries=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' 'libuv1*' 'libssh2-1*' 'libjansson4*' 'libexpat1*' \
    'libcsv3*' 'libzstd1' \
    'libncursesw6*' 'libibmad5*' 'libibumad3*' 'libibnetdisc5*' |
    sed -n '/-dev$/d; s/^installed //p' | paste -sd ,)
programs=linux-image-amd64,tiny-initramfs,systemd-sysv,udev,dbus,libpam-systemd,openssh-server,iproute2,kmod,procps
programs=$programs,tmux,ibverbs-utils,ibverbs-providers,perftest,nfs-kernel-server,pciutils,nftables,sudo

mmdebstrap --quiet --variant=apt --include="$programs,$libraries" --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/gpu/*' \
    --dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/media/*' \
    --dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/net/wireless/*' \
    --dpkgopt='path-exclude=/lib/modules/*/kernel/sound/*' "$suite" "$tree" "$mirror"

mkdir -p "$out"
rm -f "$out/key"
ssh-keygen -q -t ed25519 -N '' -C vm -f "$out/key"
for user in ann bob; do
    chroot "$tree" useradd -m -s /bin/bash -p '*' "$user"
done
# Not in the home folders, one of which a test hangs.
cp "$out/key.pub" "$tree/etc/ssh/authorized_keys"
echo 'AuthorizedKeysFile /etc/ssh/authorized_keys' >"$tree/etc/ssh/sshd_config.d/lab.conf"
cut -d ' ' -f 1,2 "$tree/etc/ssh/ssh_host_ed25519_key.pub" | sed 's/^/vm /' >"$out/known_hosts"
printf '127.0.0.1 localhost\n192.168.77.1 vm1 vm2 filer\n' >"$tree/etc/hosts"
echo vm1 >"$tree/etc/hostname"
: >"$tree/etc/resolv.conf"
echo '/dev/vda / ext4 defaults,errors=remount-ro 0 0' >"$tree/etc/fstab"
chroot "$tree" systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer
chroot "$tree" systemctl --quiet disable nfs-server nfs-client.target
cat >"$tree/etc/systemd/system/lab-net.service" <<'END'
[Unit]
Before=ssh.service
After=sys-subsystem-net-devices-eth0.device
Wants=sys-subsystem-net-devices-eth0.device
[Service]
Type=oneshot
ExecStart=/bin/sh -c 'ip addr add 10.0.2.15/24 dev eth0; ip link set eth0 up'
[Install]
WantedBy=multi-user.target
END
chroot "$tree" systemctl --quiet enable lab-net
# A test loads it, so that the card for SSH is eth0.
echo 'blacklist e1000e' >"$tree/etc/modprobe.d/lab.conf"

release=$(ls "$tree/lib/modules")
chroot "$tree" mktirfs -o /boot/small-initrd -m no -M no --include-modules=virtio_pci,virtio_blk,crc32c_generic,ext4 "$release"
cp "$tree/boot/vmlinuz-$release" "$out/kernel"
cp "$tree/boot/small-initrd" "$out/initrd"
rm -f "$out/disk.new"
mke2fs -q -t ext4 -d "$tree" "$out/disk.new" 2G
mv "$out/disk.new" "$out/disk"
chown -R "${SUDO_UID:-0}" "$out"
