# The section of a probe that AMD's kernel driver answers. Its own tools may hide other logins' processes.

read_amd() {
	cd /sys/class/kfd/kfd || return
	grep -HE '^(simd_count|cpu_cores_count|gfx_target_version|location_id|domain|drm_render_minor|hive_id|unique_id|size_in_bytes) |^[0-9]+$' \
		topology/nodes/*/properties topology/nodes/*/gpu_id topology/nodes/*/mem_banks/0/properties
	for node in /dev/kfd /dev/dri/renderD*; do
		[ ! -r "$node" ] || [ ! -w "$node" ] || echo "$node:open"
	done
	stat -c '%n:group %g' /dev/kfd /dev/dri/renderD*
	[ ! -r proc ] || echo proc:listed
	used=$(grep -sH '^[1-9]' proc/*/vram_* proc/*/queues/*/gpuid)
	printf '%s\n' "$used"
	for file in proc/*/vram_*; do [ -r "$file" ] || [ ! -e "$file" ] || echo proc:closed; done
	# shellcheck disable=SC2046 # paths without spaces
	describe_processes $(printf '%s\n' "$used" | awk -F / 'NF > 2 && !seen[$2]++ { print "/proc/" $2 }')
	cd /sys/class/drm || return
	for file in product_name device revision mem_info_vram_total mem_info_vram_used gpu_busy_percent; do set -- "$@" renderD*/device/$file; done
	grep -H . "$@" /sys/module/amdgpu/version
	cat renderD*/device/device | sed 's/^0x/^/' | grep -iHf - /usr/share/libdrm/amdgpu.ids
} 2>/dev/null
