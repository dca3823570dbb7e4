#compdef fleet
# Completion of fleet for zsh. In ~/.zshrc, after compinit: eval "$(fleet completion zsh)"
_fleet() {
	local line
	local -a candidates
	for line in "${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null </dev/null)}"; do
		if [[ $line == :files ]]; then
			compset -P '--*='
			_files
			return
		fi
		[[ -z $line ]] || candidates+=("${${line//:/\\:}/$'\t'/:}")
	done
	_describe fleet candidates
}
if [[ $funcstack[1] == _fleet ]]; then _fleet "$@"; else compdef _fleet fleet; fi
