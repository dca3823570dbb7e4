# Completion of fleet for bash. In ~/.bashrc: eval "$(fleet completion bash)"
_fleet() {
	local line=${COMP_LINE:0:COMP_POINT} words word kept candidate
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=('')
	# bash replaces only what follows the last "=", ":" or "@" of a word.
	word=${words[${#words[@]} - 1]#[\"\']}
	kept=${word%"$2"}
	COMPREPLY=()
	while IFS=$'\t' read -r candidate _; do
		if [[ $candidate == :files ]]; then
			compopt -o default 2>/dev/null
		else
			printf -v candidate %q "${candidate#"$kept"}"
			COMPREPLY+=("${candidate//\\,/,}")
		fi
	done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null </dev/null)
}
complete -F _fleet fleet
