services:
  # fleet gives each container its cards, so the file needs no GPU key.
  train:
    build: .
    init: true
    hostname: ${HOSTNAME}
    volumes:
      # This folder lasts on the host, and "fleet fetch" brings it home.
      - ../output:/output
