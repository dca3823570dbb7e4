# For 'promtool test rules', beside the rules of docs/web.md.
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      # Two people share card 0, which stays idle. Card 1 goes back to work after 50 minutes, and card 2 never rests.
      - {series: 'fleet_gpu_holder_info{host="gpu1", gpu="0", user="ann"}', values: 1+0x120}
      - {series: 'fleet_gpu_holder_info{host="gpu1", gpu="0", user="bob"}', values: 1+0x120}
      - {series: 'fleet_gpu_holder_info{host="gpu1", gpu="1", user="eve"}', values: 1+0x120}
      - {series: 'fleet_gpu_holder_info{host="gpu1", gpu="2", user="eve"}', values: 1+0x120}
      - {series: 'fleet_gpu_idle_since_timestamp_seconds{host="gpu1", gpu="0"}', values: 0+0x120}
      - {series: 'fleet_gpu_idle_since_timestamp_seconds{host="gpu1", gpu="1"}', values: 0+0x50 stale}
    alert_rule_test:
      - {eval_time: 59m, alertname: GPUHeldButIdle, exp_alerts: []}
      - eval_time: 90m
        alertname: GPUHeldButIdle
        exp_alerts:
          - exp_labels: {host: gpu1, gpu: "0", user: ann}
            exp_annotations: {summary: "ann holds card 0 of gpu1, idle for 1h 30m 0s"}
          - exp_labels: {host: gpu1, gpu: "0", user: bob}
            exp_annotations: {summary: "bob holds card 0 of gpu1, idle for 1h 30m 0s"}
