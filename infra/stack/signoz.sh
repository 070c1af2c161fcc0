#!/bin/bash
# Installs SigNoz at first boot, with all its data on the retained disk.
set -euo pipefail
export HOME=/root DEBIAN_FRONTEND=noninteractive

# CloudFormation attaches the disk only once the instance is running.
volume=@VOLUME@
disk=/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${volume/-/}
until [ -e "$disk" ]; do sleep 2; done
blkid --probe "$disk" || mkfs.ext4 "$disk"
mkdir -p /var/lib/docker /etc/docker /opt/signoz /etc/systemd/system/docker.service.d
echo "$disk /var/lib/docker ext4 defaults,nofail 0 2" >>/etc/fstab
mount /var/lib/docker

# Without its disk, Docker must fail rather than start SigNoz afresh on the root one.
printf '[Unit]\nRequiresMountsFor=/var/lib/docker\n' >/etc/systemd/system/docker.service.d/disk.conf
# Unlike the default driver, this one rotates the containers' logs.
echo '{"log-driver": "local"}' >/etc/docker/daemon.json
apt-get -o DPkg::Lock::Timeout=600 update
apt-get -o DPkg::Lock::Timeout=600 install -y docker.io docker-compose-v2
curl -fsSL --retry 5 https://signoz.io/foundry.sh | FOUNDRY_INSTALL_DIR=/usr/local/bin bash

cat >/opt/signoz/casting.yaml <<'END'
apiVersion: v1alpha1
kind: Installation
metadata: { name: signoz }
spec:
  deployment: { mode: docker, flavor: compose }
END

cat >/etc/systemd/system/signoz.service <<'END'
[Unit]
Description=SigNoz
Requires=docker.service
After=docker.service network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
Restart=on-failure
RestartSec=60
User=root
WorkingDirectory=/opt/signoz
ExecStart=/usr/local/bin/foundryctl cast -f casting.yaml

[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
systemctl enable --now --no-block signoz.service
