# Pauses a spool, and has its worker show that. The mark alone holds the tasks: clean may have removed the helper of one that has ended.
[ "$version" != 1 ] || fail "an earlier fleet's worker cannot pause; run the batch with --detach first"
locked touch paused || fail "$PWD cannot be paused"
[ ! -e program ] || sh program work || :
