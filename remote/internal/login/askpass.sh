#!/bin/sh
# ssh runs this on the client in place of a prompt. It passes the question to
# fleet, and the answer back, through two FIFOs in its own private folder.
folder=${0%/*}
[ -p "$folder/question" ] || exit 1
printf '%s:%s\0' "${SSH_ASKPASS_PROMPT-}" "$1" >"$folder/question"
if [ "${SSH_ASKPASS_PROMPT-}" != none ]; then
	IFS= read -r answer <"$folder/answer" || exit 1
	printf '%s\n' "$answer"
fi
