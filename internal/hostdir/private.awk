# Reads this process's mounts, those of process 1, and pam_namespace's files. Of each of dirs but the first, /, it prints
# "<own DIR>" if this login has one of its own, and "<some DIR>" if pam_namespace gives any login one. With another / it is in a container.
BEGIN {
	count = split(dirs, dir, " ")
	for (file = 1; file < ARGC; file++) while ((getline <ARGV[file]) > 0) for (i = 1; i <= count; i++) {
		top = file > 2 ? $1 : $5
		if (!sub(/^"?\//, "/", top) || !sub(/\/*"?$/, "/", top) || index(dir[i] "/", top) != 1) continue
		if (file > 2) listed[i] = 1
		else if (length(top) >= depth[file, i] + 0) { depth[file, i] = length(top); source[file, i] = $3 ($4 == "/" ? "" : $4) substr(dir[i], length(top)) }
	}
	for (i = 2; i <= count; i++) {
		if (listed[i]) print "<some " dir[i] ">"
		if (source[2, 1] == "") own = listed[i] || i == 2 && source[1, i] ~ ("systemd-private-|[/_-]" login "$") # hidepid hides process 1
		else own = source[1, 1] == source[2, 1] && source[1, i] != source[2, i]
		if (own) print "<own " dir[i] ">"
	}
}
