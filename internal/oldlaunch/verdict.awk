# The rules of docs/free-cards.md, on what the sections of probe.sh print. In
# doubt a card is taken. Takes: own_jobs, own_pids, and MONITORS in the environment.

function between(text, from, to,    at) {
	if (!(at = index(text, from))) return ""
	text = substr(text, at + length(from))
	return (at = index(text, to)) ? substr(text, 1, at - 1) : text
}
function quoted(text, key) { return between(text, "\"" key "\":\"", "\"") }
function is_own(job) { return job != "" && index(own_jobs, " " job " ") }

# /proc writes 0000:3b:00.0 for nvidia-smi's 00000000:3B:00.0.
function bus_of(text) { text = tolower(text); sub(/^0+/, "", text); return text }

function answers_to(card, id,    uuid_here) {
	id = tolower(id)
	gsub(/^ +| +$/, "", id)
	sub(/^([a-z]+\.)?nvidia\.com\/gpu=/, "", id)
	if (id ~ /^gpu[0-9]/) id = substr(id, 4)
	if (id ~ /^[0-9a-f]+:[0-9a-f]+:/) return bus_of(id) == bus[card]
	sub(/:.*/, "", id)
	uuid_here = tolower(uuid[card])
	return id == "all" || id == card "" || id ~ /^gpu-/ && index(uuid_here, id) == 1
}
function hold(card, job) {
	if (!is_own(job)) taken[card] = 1
	else if (!((card, job) in sharing)) { sharing[card, job] = 1; sharers[card]++ }
}
function hold_ids(list, job,    ids, n, card) {
	gsub(/"/, "", list)
	for (n = split(list, ids, ","); n > 0; n--) for (card in uuid) if (answers_to(card, ids[n])) hold(card, job)
}
function hold_nodes(text, job,    card, node) {
	for (; match(text, /nvidia[0-9]+[" ]/); text = substr(text, RSTART + RLENGTH)) {
		node = substr(text, RSTART + 6, RLENGTH - 7)
		for (card in uuid) if (!(bus[card] in minor) || minor[bus[card]] == node) hold(card, job)
	}
}

function visible_devices(env,    value, mark) {
	mark = "\"NVIDIA_VISIBLE_DEVICES="
	if (!index(env, mark)) return index(env, "\"CUDA_VERSION=") && !index(env, "\"NVIDIA_REQUIRE_CUDA=") ? "all" : ""
	while (index(env, mark)) {
		value = between(env, mark, "\"")
		env = substr(env, index(env, mark) + 1)
	}
	return index("," value ",", ",void,") ? "" : value
}

function weigh_container(id, text,    name, status, labels, job, runtime, requests, n, requested, ids, count, reads_env, mounts) {
	name = substr(quoted(text, "name"), 2)
	status = quoted(text, "status")
	labels = substr(text, index(text, ",\"labels\":"))
	if (quoted(labels, "fleet.version") != "" && index(name ".", quoted(labels, "fleet.name") ".") == 1) job = quoted(labels, "fleet.job")
	job_of[id] = job
	if (status ~ /^(exited|dead|removing)$/ || status == "created" && job == "") return
	if (status == "created" && (quoted(labels, "fleet.gpu-uuids") quoted(labels, "fleet.script")) == "") return
	if (status == "created" && !(job in claimed) && quoted(text, "created") < a_minute_ago) print "abandoned", id
	if (job == "" && (name ~ ENVIRON["MONITORS"] || quoted(text, "image") ~ ENVIRON["MONITORS"])) return

	for (n = split(between(text, ",\"requests\":", ",\"devices\":"), requests, "[{]\"Driver\":"); n > 1; n--) {
		if (requests[n] !~ /^"("|nvidia)/ && requests[n] !~ /nvidia\.com\/gpu=/) continue
		requested = 1
		ids = between(requests[n], "\"DeviceIDs\":[", "]")
		count = between(requests[n], "\"Count\":", ",") + 0
		if (ids != "") hold_ids(ids, job)
		else if (count < 0 || count > 256) hold_ids("all", job)
		else if (count == 0) reads_env = 1
		else while (count-- > 0) hold_ids(count, job)
	}
	runtime = quoted(text, "runtime")
	if (reads_env || !requested && runtime ~ /^nvidia/) hold_ids(visible_devices(between(text, ",\"env\":", ",\"labels\":")), job)
	hold_nodes(between(text, ",\"devices\":", ",\"ports\":"), job)
	if (id in nodes) return hold_nodes(nodes[id], job)
	mounts = between(text, ",\"mounts\":", ",\"env\":")
	hold_nodes(mounts, job)
	if (mounts ~ /"\/dev\/?"/ || runtime !~ /^(runc|crun|nvidia|io\.containerd\.runc\.v[12])?$/) hold_ids("all", job)
}

function is_desktop(name) {
	if (index(name, " --type=gpu-process")) return 1
	sub(/ -.*/, "", name)
	if (name ~ /^[.\/]/) sub(/.*\//, "", name)
	return index(" @DESKTOP@ ", " " name " ") && name !~ / /
}

function weigh_process(row,    cells, card, on) {
	split(row, cells, ", ")
	on = ""
	for (card in uuid) if (tolower(uuid[card]) == tolower(cells[1])) on = card
	if (on == "") doubt = 1
	else if (is_desktop(substr(row, length(cells[1] cells[2] cells[3]) + 7))) desktop[on] += cells[3]
	else if (!index(own_pids, " " cells[2] " ")) hold(on, job_of[container_of[cells[2]]])
}

function read_card(row,    cells, card, action) {
	if (split(row, cells, ", ") < field_count || cells[1] !~ /^[0-9]+$/ || cells[1] in uuid) return
	card = cells[1]
	uuid[card] = cells[2]
	bus[card] = bus_of(cells[3])
	used[card] = cells[field["memory.used"]]
	action = ("gpu_recovery_action" in field) ? cells[field["gpu_recovery_action"]] : "None"
	if (index(row, "[GPU requires reset]") || action !~ /^(None$|N\/A$|\[)/ || cells[field["compute_mode"]] == "Prohibited" ||
		("mig.mode.current" in field) && cells[field["mig.mode.current"]] == "Enabled" ||
		used[card] !~ /^([0-9]+|\[?N\/A\]?|\[Not Supported\])$/) taken[card] = 1
}

# Without nvidia-smi, the driver's files list the cards, in the order of their indexes.
function list_driver_cards(    n, card) {
	for (n = 1; n <= bus_count; n++) {
		if (buses[n] in excluded) continue
		if ((buses[n] in minor) && (minor[buses[n]] in has_node)) { uuid[card + 0] = driver_uuid[buses[n]]; bus[card + 0] = buses[n] }
		card++
	}
}

match($0, /^[a-z]+[ +.]/) {
	tag = substr($0, 1, RLENGTH - 1)
	mark = substr($0, RLENGTH, 1)
	if (mark == ".") { whole[tag] = 1; next }
	partial[tag] = partial[tag] substr($0, RLENGTH + 1)
	if (mark == "+") next
	$0 = partial[tag]
	partial[tag] = ""

	if ($0 == "ok" || $1 == "ok" && NF == 2) answered[tag, bus_of($2)] = 1
	else if (tag == "before") a_minute_ago = $0
	else if (tag == "claims") {
		if ($0 == "claim") claims++
		else if ($0 == " fleet-claim 1") understood[claims] = 1
		else if ($1 == "job") claimed[claim_job[claims] = $2] = 1
		else if ($1 == "gpu") { understood[claims] = 1; claim_gpus[claims] = claim_gpus[claims] "," $2 }
	} else if (tag == "driver") {
		if ($1 == "node:") has_node[substr($2, 12)] = 1
		else if ($1 == "card:") buses[++bus_count] = bus_of($2)
		else if (/^GPU UUID:/) driver_uuid[buses[bus_count]] = $3
		else if (/^Device Minor:/) minor[buses[bus_count]] = $3
		else if (/^(GPU Excluded|Blacklisted):.*Yes/) excluded[buses[bus_count]] = 1
	} else if (tag == "cards") {
		if ($0 == "absent") no_smi = 1
		else if ($1 == "fields") {
			split("", field); split("", uuid); split("", taken)
			for (n = field_count = split($2, names, ","); n > 0; n--) field[names[n]] = n
		} else read_card($0)
	} else if (tag == "processes") {
		if ($1 == "cgroup") container_of[between($2, "/proc/", "/")] = substr($2, index($2, ":") + 1)
		else if (split($0, cells, ", ") >= 4 && cells[1] !~ / /) processes[++process_count] = $0
	} else if (tag == "docker") {
		if ($1 == "state") docker = $2
		else if ($1 == "container") containers[quoted($0, "id")] = $0
		else if ($1 == "nodes") nodes[$2] = $0 " "
		else if ($1 == "no-nodes") unseen[$2] = 1
	}
}

END {
	if (!(whole["claims"] && whole["driver"] && whole["cards"] && whole["processes"] && whole["docker"])) exit 1
	if (no_smi) list_driver_cards()
	if (!(("claims", "") in answered) || docker !~ /^(ok|absent|down|denied)$/ || no_smi && docker == "denied") doubt = 1
	for (n = 1; n <= claims; n++) {
		if (!understood[n]) doubt = 1
		hold_ids(claim_gpus[n], claim_job[n])
	}
	for (id in containers) weigh_container(id, containers[id])
	for (id in nodes) if (!(id in containers)) hold_nodes(nodes[id], "")
	for (id in unseen) if (!(id in containers)) doubt = 1
	for (n = 1; n <= process_count; n++) weigh_process(processes[n])
	for (card in uuid) {
		seen = no_smi || (("cards", "") in answered || ("cards", bus[card]) in answered) &&
			(("processes", "") in answered || ("processes", bus[card]) in answered)
		if (doubt || !seen || uuid[card] !~ /^GPU-[0-9a-fA-F-]+$/ || !sharers[card] && used[card] - desktop[card] > @IDLE@) taken[card] = 1
		print "card", card, uuid[card], (taken[card] ? "taken" : "free"), sharers[card] + 0
	}
}
