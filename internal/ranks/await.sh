# Ends the moment that a job does, and prints "waited" unless it was over already. Takes: job_id.
claim_is_live "$claims_dir/$job_id" || exit 0
(flock -s 8) 2>/dev/null 8<"$claims_dir/$job_id"
while claim_is_live "$claims_dir/$job_id"; do sleep 0.2; done
echo waited
