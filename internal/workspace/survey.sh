# Lists the login's projects, their versions of code, and their deploys.
echo "login $login"
cd "$host_dir/projects" 2>/dev/null || exit 0
echo "root $(pwd -P)"
for project in */*; do
	[ -d "$project" ] || continue
	echo "project $project"
	for task in "$project"/batches/*/running/*+*; do
		[ ! -e "$task" ] || echo "unsettled $project/${task##*+}"
	done
	followed=$(for spool in "$project"/batches/*; do
		[ ! -s "$spool/deploys" ] || lock_out_clients "$spool" || cat "$spool/deploys"
	done)
	of_batches=$(cat "$project"/batches/*/deploys 2>/dev/null)
	for version in "$project"/code/*; do
		[ ! -d "$version" ] || echo "version $version"
	done
	for environment in "$project"/environments/*; do
		[ ! -d "$environment" ] || echo "environment $environment"
		[ ! -e "$environment/activate" ] || echo "whole $environment"
	done
	for deploy in "$project"/deploys/*; do
		[ -d "$deploy" ] || continue
		echo "deploy $deploy"
		case $followed in *"/$deploy"*) echo starting ;; esac
		[ ! -d "$host_dir/stage/${deploy##*/}" ] || echo starting
		[ ! -e "$deploy/used" ] || flock -n 3 3<>"$deploy/used" || echo starting
		case $of_batches in *"/$deploy"*) echo of-batch ;; esac
		[ ! -e "$deploy/files" ] || echo has-files
		! read -r digest <"$deploy/code" || echo "code $digest"
		[ ! -e "$deploy/environment" ] || sed -n 's/.*"id":"\([0-9a-f]*\)".*/uses \1/p' "$deploy/environment"
	done 2>/dev/null
done
