# Stands in for a benchmark image. A real one has sshd, so that mpirun can span the containers.
FROM python:3-slim
RUN mkdir -p /usr/sbin \
 && printf '#!/bin/sh\necho "rank $FLEET_RANK of $FLEET_HOSTS"\n' > /usr/sbin/sshd \
 && chmod +x /usr/sbin/sshd \
 && { command -v bash || { printf '#!/bin/sh\nexec sh "$@"\n' > /bin/bash && chmod +x /bin/bash; }; }
