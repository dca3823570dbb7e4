# shellcheck shell=sh disable=SC2154
# Renames the person's ended container of this name. Fails if the name is not to be had.
# Takes: name, owner.
free_name() {
	_holder=$(docker container inspect --format \
		'{{.ID}} {{.State.Status}} {{index .Config.Labels "fleet.login"}}/{{index .Config.Labels "fleet.owner"}}' "$name" 2>/dev/null) || return 0
	case ${_holder#* } in
	"exited $login/$owner" | "dead $login/$owner") ;;
	"exited /") [ "$login" = "$owner" ] || return ;;
	*) return 1 ;;
	esac
	docker rename "${_holder%% *}" "$name.$(printf %.6s "$_holder")"
}
