# Generated from monitoring/alerts by `npm run generate`. See docs/alerts.md.
groups:
  # Edit these. The limits for CPU, memory, disk and the event loop are in each host's own config.
  - name: dsh-limits
    rules:
      - { record: dsh:limit:silent_minutes, expr: vector(10) } # DshTurnStalled
      - { record: dsh:limit:silent_tool_minutes, expr: vector(30) } # DshTurnStalled, while a tool runs
      - { record: dsh:limit:waiting_minutes, expr: vector(10) } # DshWaitingForPerson
      - { record: dsh:limit:failed_skill_calls, expr: vector(1) } # DshSkillFailing
      - { record: dsh:limit:failed_checks, expr: vector(5) } # DshVerificationFailing
      - { record: dsh:limit:failed_turns, expr: vector(3) } # DshTurnsFailing: minimum count
      - { record: dsh:limit:failed_turn_share, expr: vector(0.5) } # DshTurnsFailing: minimum ratio
      - { record: dsh:limit:failed_requests, expr: vector(5) } # DshModelErrors: minimum count
      - { record: dsh:limit:failed_request_share, expr: vector(0.25) } # DshModelErrors: minimum ratio
      - { record: dsh:limit:failed_exports, expr: vector(3) } # DshExportFailing: minimum count
      - { record: dsh:limit:failed_export_share, expr: vector(0.5) } # DshExportFailing: minimum ratio
      - { record: dsh:limit:tokens_per_hour, expr: vector(100000000) } # DshTokenBurn, for each host
      - { record: dsh:limit:cost_per_hour, expr: vector(50) } # DshCostBurn, for each host and currency
      - { record: dsh:limit:filling_disk_share, expr: vector(0.6) } # DshDiskFilling: minimum usage ratio
      - { record: dsh:limit:filling_disk_hours, expr: vector(4) } # DshDiskFilling: maximum hours until full
      - { record: dsh:limit:budget_warning_share, expr: vector(0.8) } # DshBudgetNearlySpent
      - { record: dsh:limit:budget_utc_offset_hours, expr: vector(0) } # UTC offset of a budget's day: 8 for China
      # Daily or monthly budgets: global, or for any combination of team, user and project.
      # - { record: dsh:budget, expr: vector(2000), labels: { period: month, currency: USD } }
      # - { record: dsh:budget, expr: vector(100), labels: { period: day, currency: USD, team: platform } }
      # - { record: dsh:budget, expr: vector(20), labels: { period: day, currency: USD, user: ada } }
      # - { record: dsh:budget, expr: vector(500), labels: { period: month, currency: USD, project: shop } }

  - name: dsh-host
    rules:
      - alert: DshDown
        expr: dsh:server:unreachable or on (host) dsh:server:gone == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: dsh on {{ $labels.host }} is down
          description: A server cannot be scraped, or has stopped pushing without reporting a shutdown.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshdown
      - alert: DshStopped
        expr: dsh:server:gone == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: dsh on {{ $labels.host }} was stopped and has not restarted
          description: A server that pushes shut down gracefully, and no new instance has started.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshstopped
      - alert: DshCpuHigh
        expr: |-
          dsh:cpu:live{role="server"} > dsh:cpu_threshold:live
          or dsh:cpu:live{role="server"} >= dsh:cpu_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role) ALERTS{alertname="DshCpuHigh"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: critical }
        annotations:
          summary: CPU use on {{ $labels.host }} is {{ $value | humanizePercentage }}
          description: The machine's CPU use exceeded cpuWarning and has stayed near or above it.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshcpuhigh
      - alert: DshCpuHigh
        expr: |-
          dsh:cpu:live{role="workstation"} > dsh:cpu_threshold:live
          or dsh:cpu:live{role="workstation"} >= dsh:cpu_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role) ALERTS{alertname="DshCpuHigh"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: warning }
        annotations:
          summary: CPU use on {{ $labels.host }} is {{ $value | humanizePercentage }}
          description: The machine's CPU use exceeded cpuWarning and has stayed near or above it.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshcpuhigh
      - alert: DshMemoryHigh
        expr: |-
          dsh:memory:live{role="server"} > dsh:memory_threshold:live
          or dsh:memory:live{role="server"} >= dsh:memory_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role) ALERTS{alertname="DshMemoryHigh"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: critical }
        annotations:
          summary: Memory use on {{ $labels.host }} is {{ $value | humanizePercentage }}
          description: Memory use exceeded memoryWarning, as a ratio of the container's limit or else of the host's memory. Page cache is excluded.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmemoryhigh
      - alert: DshMemoryHigh
        expr: |-
          dsh:memory:live{role="workstation"} > dsh:memory_threshold:live
          or dsh:memory:live{role="workstation"} >= dsh:memory_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role) ALERTS{alertname="DshMemoryHigh"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: warning }
        annotations:
          summary: Memory use on {{ $labels.host }} is {{ $value | humanizePercentage }}
          description: Memory use exceeded memoryWarning, as a ratio of the container's limit or else of the host's memory. Page cache is excluded.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmemoryhigh
      - alert: DshDiskFull
        expr: |-
          dsh:disk:live{role="server"} > ignoring (mount) group_left () dsh:disk_threshold:live
          or dsh:disk:live{role="server"} >= ignoring (mount) group_left () dsh:disk_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role, mount) ALERTS{alertname="DshDiskFull"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.host }} is {{ $value | humanizePercentage }} full"
          description: The file system that holds the working directory or DSH_HOME exceeded diskWarning.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshdiskfull
      - alert: DshDiskFull
        expr: |-
          dsh:disk:live{role="workstation"} > ignoring (mount) group_left () dsh:disk_threshold:live
          or dsh:disk:live{role="workstation"} >= ignoring (mount) group_left () dsh:disk_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role, mount) ALERTS{alertname="DshDiskFull"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.host }} is {{ $value | humanizePercentage }} full"
          description: The file system that holds the working directory or DSH_HOME exceeded diskWarning.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshdiskfull
      - alert: DshEventLoopSlow
        expr: |-
          dsh:event_loop:live{role="server"} > dsh:event_loop_threshold:live
          or dsh:event_loop:live{role="server"} >= dsh:event_loop_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role) ALERTS{alertname="DshEventLoopSlow"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: critical }
        annotations:
          summary: Event loop delay of dsh on {{ $labels.host }} is {{ $value | humanizeDuration }}
          description: The mean event loop delay exceeded eventLoopWarning and has stayed near or above it.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dsheventloopslow
      - alert: DshEventLoopSlow
        expr: |-
          dsh:event_loop:live{role="workstation"} > dsh:event_loop_threshold:live
          or dsh:event_loop:live{role="workstation"} >= dsh:event_loop_threshold:live * (1 - dsh:hysteresis:live)
            and on (host, role) ALERTS{alertname="DshEventLoopSlow"}
        for: 5m
        keep_firing_for: 2m
        labels: { severity: warning }
        annotations:
          summary: Event loop delay of dsh on {{ $labels.host }} is {{ $value | humanizeDuration }}
          description: The mean event loop delay exceeded eventLoopWarning and has stayed near or above it.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dsheventloopslow
      - alert: DshDiskFilling
        expr: |-
          dsh:disk_hours_left:live{role!="job"} < scalar(dsh:limit:filling_disk_hours)
          and dsh:disk:live > scalar(dsh:limit:filling_disk_share)
        for: 30m
        keep_firing_for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.mount }} on {{ $labels.host }} will be full in {{ printf "%.1f" $value }} hours'
          description: Disk usage is above dsh:limit:filling_disk_share, and at the rate of the last 1h it fills within dsh:limit:filling_disk_hours.
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshdiskfilling
      - alert: DshPluginFailed
        expr: dsh:failed_plugin:live
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Plugin {{ $labels.plugin }} failed to start on {{ $labels.host }}
          description: A plugin in the profile failed to start.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshpluginfailed
      - alert: DshApiKeyMissing
        expr: |-
          max without (service_instance_id) (
            dsh:api_key:live == 0 and on (host, role) dsh:requests:increase15m{error_type="auth"} > 0
            or dsh:api_key:live{role="server"} == 0 unless on (service_instance_id) gen_ai_client_inference_duration_seconds_count{error_type=""} > 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: dsh on {{ $labels.host }} has no API key
          description: DEEPSEEK_API_KEY is not configured, and either requests are being rejected or this is a server on which none has succeeded yet.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshapikeymissing

  - name: dsh-agents
    rules:
      - alert: DshTurnStalled
        expr: |-
          dsh:silent_seconds:live{waiting_on=~"model|retry|compaction|harness"} > 60 * scalar(dsh:limit:silent_minutes)
          or dsh:silent_seconds:live{waiting_on="tool"} > 60 * scalar(dsh:limit:silent_tool_minutes)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Session {{ $labels.session_id }} on {{ $labels.host }} has had no events for {{ $value | humanizeDuration }}, waiting on: {{ $labels.waiting_on }}"
          description: A running turn has had no event for dsh:limit:silent_minutes, or dsh:limit:silent_tool_minutes if a tool is running. It is not waiting for user input or a subagent.
          command: dsh-exporter {{ with $labels.session_id }}audit {{ reReplaceAll "^-|[^A-Za-z0-9_.:-]" "_" . }}{{ else }}sessions{{ end }}
          runbook_url: docs/runbooks.md#dshturnstalled
      - alert: DshWaitingForPerson
        expr: dsh:waiting_seconds:live > 60 * scalar(dsh:limit:waiting_minutes)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Session {{ $labels.session_id }} on {{ $labels.host }} has waited {{ $value | humanizeDuration }} for a user's {{ $labels.waiting_on }}
          description: An agent has waited dsh:limit:waiting_minutes for an approval or an answer.
          command: dsh-exporter {{ with $labels.session_id }}audit {{ reReplaceAll "^-|[^A-Za-z0-9_.:-]" "_" . }}{{ else }}sessions{{ end }}
          runbook_url: docs/runbooks.md#dshwaitingforperson
      - alert: DshSkillFailing
        expr: dsh:failed_skills:increase15m{skill!="_unknown"} >= scalar(dsh:limit:failed_skill_calls)
        labels: { severity: warning }
        annotations:
          summary: 'Skill {{ $labels.skill }} is failing on {{ $labels.host }}: {{ printf "%.0f" $value }} in 15 minutes'
          description: In the last 15 minutes a skill failed to load, or a turn in which a user invoked it ended in an error. A name that has no skill file is excluded.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "skill=%q, " $labels.skill) (printf "project=%q, " $labels.project) `kind="skill"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "skill=%q, " $labels.skill) (printf "project=%q, " $labels.project) `kind="skill"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-skills?from=now-6h&to=now{{ with $labels.host }}&var-host={{ urlquery . }}{{ end }}{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}{{ with $labels.user }}&var-user={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshskillfailing
      - alert: DshSkillNoResult
        expr: |-
          dsh:skill_with_no_result:live
          unless on (host, session_id) dsh:silent_seconds:live{waiting_on=~"approval|answer|subagent|unknown"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Session {{ $labels.session_id }} on {{ $labels.host }} has had no result from skill {{ $labels.skill }} for {{ $value | humanizeDuration }}
          description: A skill call is pending and its session has had no events for staleMs. It is not waiting for user input or a subagent.
          command: dsh-exporter {{ with $labels.session_id }}audit {{ reReplaceAll "^-|[^A-Za-z0-9_.:-]" "_" . }}{{ else }}sessions{{ end }}
          runbook_url: docs/runbooks.md#dshskillnoresult
      - alert: DshAgentLooping
        expr: dsh:looping:live
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Session {{ $labels.session_id }} on {{ $labels.host }} is looping: {{ $labels.rule }}"
          description: An agent repeats the same tool calls without progress. The alert fires until the loop ends.
          command: dsh-exporter {{ with $labels.session_id }}audit {{ reReplaceAll "^-|[^A-Za-z0-9_.:-]" "_" . }}{{ else }}sessions{{ end }}
          runbook_url: docs/runbooks.md#dshagentlooping
      - alert: DshTurnCostly
        expr: dsh:costly_turn:live
        labels: { severity: warning }
        annotations:
          summary: Session {{ $labels.session_id }} on {{ $labels.host }} has had a very costly turn
          description: One turn exceeded the limit of the costly-turn audit rule. The alert fires for retentionMs.
          command: dsh-exporter {{ with $labels.session_id }}audit {{ reReplaceAll "^-|[^A-Za-z0-9_.:-]" "_" . }}{{ else }}sessions{{ end }}
          runbook_url: docs/runbooks.md#dshturncostly
      - alert: DshVerificationFailing
        expr: |-
          (0 * dsh:failing_sessions:seen30m + ignoring (session_id) group_left () dsh:checks_never_passing:increase30m
          or ignoring (session_id) dsh:checks_never_passing:increase30m) >= scalar(dsh:limit:failed_checks)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Checks on {{ $labels.host }} failed {{ printf "%.0f" $value }} times with no pass{{ with $labels.session_id }}, in session {{ . }}{{ end }}
          description: Tests, lint, type checks or builds failed dsh:limit:failed_checks times in 30 minutes in one project, and none of that kind passed.
          command: dsh-exporter {{ with $labels.session_id }}audit {{ reReplaceAll "^-|[^A-Za-z0-9_.:-]" "_" . }}{{ else }}sessions{{ end }}
          runbook_url: docs/runbooks.md#dshverificationfailing
      - alert: DshTurnsFailing
        expr: |-
          sum without (error_type) (dsh:turns:increase15m{role="server", error_type!~"|aborted|unobserved|auth|quota|blocked"}) >= scalar(dsh:limit:failed_turns)
          >= scalar(dsh:limit:failed_turn_share) * sum without (error_type) (dsh:turns:increase15m)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ printf "%.0f" $value }} turns failed on {{ $labels.host }} in 15 minutes'
          description: The count and the ratio of failed turns both reached their limits in 15 minutes. Cancelled and blocked turns are excluded, as are auth and quota errors, which have their own alerts.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) `kind="turn", error_type!~"|aborted|unobserved|auth|quota|blocked"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) `kind="turn", error_type!~"|aborted|unobserved|auth|quota|blocked"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.host }}&var-host={{ urlquery . }}{{ end }}{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}{{ with $labels.user }}&var-user={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions --failed
          runbook_url: docs/runbooks.md#dshturnsfailing
      - alert: DshTurnsFailing
        expr: |-
          sum without (error_type) (dsh:turns:increase15m{role!="server", error_type!~"|aborted|unobserved|auth|quota|blocked"}) >= scalar(dsh:limit:failed_turns)
          >= scalar(dsh:limit:failed_turn_share) * sum without (error_type) (dsh:turns:increase15m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ printf "%.0f" $value }} turns failed on {{ $labels.host }} in 15 minutes'
          description: The count and the ratio of failed turns both reached their limits in 15 minutes. Cancelled and blocked turns are excluded, as are auth and quota errors, which have their own alerts.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) `kind="turn", error_type!~"|aborted|unobserved|auth|quota|blocked"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) `kind="turn", error_type!~"|aborted|unobserved|auth|quota|blocked"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.host }}&var-host={{ urlquery . }}{{ end }}{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}{{ with $labels.user }}&var-user={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions --failed
          runbook_url: docs/runbooks.md#dshturnsfailing

  - name: dsh-models
    rules:
      - alert: DshModelKeyRejected
        expr: sum without (error_type) (dsh:requests:increase15m{role!="job", error_type="auth"}) > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ or $labels.gen_ai_provider_name "The provider" }} rejects the key of {{ $labels.host }}'
          description: A model request was rejected for an invalid or missing credential in the last 15 minutes.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="auth"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="auth"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.host }}&var-host={{ urlquery . }}{{ end }}{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}{{ with $labels.user }}&var-user={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmodelkeyrejected
      - alert: DshModelKeyRejected
        expr: dsh:job_auth_errors:increase15m
        labels: { severity: critical, role: job }
        annotations:
          summary: '{{ or $labels.gen_ai_provider_name "The provider" }} rejects the key of jobs, beginning on {{ $labels.host }}: {{ printf "%.0f" $value }} refused in 15 minutes'
          description: A model request was rejected for an invalid or missing credential in the last 15 minutes.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="auth"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="auth"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmodelkeyrejected
      - alert: DshModelQuotaSpent
        expr: sum without (error_type) (dsh:requests:increase15m{role!="job", error_type="quota"}) > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ or $labels.gen_ai_provider_name "The provider" }} reports an exhausted quota for the key of {{ $labels.host }}'
          description: A model request was rejected for an exhausted balance or quota in the last 15 minutes.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="quota"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="quota"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.host }}&var-host={{ urlquery . }}{{ end }}{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}{{ with $labels.user }}&var-user={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmodelquotaspent
      - alert: DshModelQuotaSpent
        expr: dsh:job_quota_errors:increase15m
        labels: { severity: critical, role: job }
        annotations:
          summary: '{{ or $labels.gen_ai_provider_name "The provider" }} reports an exhausted quota for the key of jobs, beginning on {{ $labels.host }}: {{ printf "%.0f" $value }} refused in 15 minutes'
          description: A model request was rejected for an exhausted balance or quota in the last 15 minutes.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="quota"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type="quota"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmodelquotaspent
      - alert: DshModelErrors
        expr: |-
          sum without (error_type) (dsh:requests:increase15m{error_type!~"|aborted|unobserved|auth|quota"}) >= scalar(dsh:limit:failed_requests)
          >= scalar(dsh:limit:failed_request_share) * sum without (error_type) (dsh:requests:increase15m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ or $labels.gen_ai_provider_name "The provider" }} failed {{ printf "%.0f" $value }} requests from {{ $labels.host }} in 15 minutes'
          description: The count and the ratio of failed requests to a provider both reached their limits in 15 minutes. Each retry is a request.
          cause: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type!~"|aborted|unobserved|auth|quota"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ .Labels.error_type }}{{ with .Labels.http_response_status_code }} (HTTP {{ . }}){{ end }} in {{ with .Labels.turn }}turn {{ . }} of {{ end }}session {{ .Labels.session_id }} on {{ .Labels.host }}{{ end }}'
          trace_url: '{{ $failures := print `last_over_time(dsh_last_failure_timestamp_seconds{` (printf "host=%q, " $labels.host) (printf "role=%q, " $labels.role) (printf "team=%q, " $labels.team) (printf "user=%q, " $labels.user) (printf "gen_ai_provider_name=%q, " $labels.gen_ai_provider_name) `kind="request", error_type!~"|aborted|unobserved|auth|quota"}[1h])` }}{{ range printf `topk(1, %[1]s unless on (trace_id) vector(0) or ignoring (trace_id) %[1]s)` $failures | query }}{{ with .Labels.trace_id }}http://127.0.0.1:3000/explore?schemaVersion=1&panes=%7B%22traces%22%3A%7B%22datasource%22%3A%22dsh-traces%22%2C%22queries%22%3A%5B%7B%22refId%22%3A%22A%22%2C%22datasource%22%3A%7B%22type%22%3A%22tempo%22%2C%22uid%22%3A%22dsh-traces%22%7D%2C%22queryType%22%3A%22traceql%22%2C%22query%22%3A%22{{ urlquery . }}%22%7D%5D%2C%22range%22%3A%7B%22from%22%3A%22now-24h%22%2C%22to%22%3A%22now%22%7D%7D%7D{{ end }}{{ end }}'
          dashboard_url: http://127.0.0.1:3000/d/dsh-overview?from=now-6h&to=now{{ with $labels.host }}&var-host={{ urlquery . }}{{ end }}{{ with $labels.team }}&var-team={{ urlquery . }}{{ end }}{{ with $labels.user }}&var-user={{ urlquery . }}{{ end }}
          command: dsh-exporter sessions
          runbook_url: docs/runbooks.md#dshmodelerrors
      - alert: DshTokenBurn
        expr: sum without (type) (dsh:tokens:increase1h) > scalar(dsh:limit:tokens_per_hour)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} used {{ $value | humanize }} tokens in an hour"
          description: A host used more tokens than dsh:limit:tokens_per_hour, cached input included.
          command: dsh-exporter usage --by session --since 1h
          runbook_url: docs/runbooks.md#dshtokenburn
      - alert: DshCostBurn
        expr: dsh:cost:increase1h > scalar(dsh:limit:cost_per_hour)
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.host }} spent {{ printf "%.2f" $value }} {{ $labels.currency }} in an hour'
          description: A host spent more than dsh:limit:cost_per_hour. Unpriced models and searches are excluded.
          command: dsh-exporter usage --by session --since 1h
          runbook_url: docs/runbooks.md#dshcostburn

  - name: dsh-budgets
    rules:
      - alert: DshBudgetNearlySpent
        expr: dsh:budget:spent / dsh:budget >= scalar(dsh:limit:budget_warning_share)
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of this {{ $labels.period }}'s {{ $labels.currency }} budget{{ with $labels.user }} of user {{ . }}{{ end }}{{ with $labels.team }} of team {{ . }}{{ end }}{{ with $labels.project }} for {{ . }}{{ end }} is spent"
          description: The cost of this calendar day or month has reached dsh:limit:budget_warning_share of a budget.
          command: dsh-exporter usage --by day,project
          runbook_url: docs/runbooks.md#dshbudgetnearlyspent
      - alert: DshBudgetSpent
        expr: dsh:budget:spent / dsh:budget >= 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of this {{ $labels.period }}'s {{ $labels.currency }} budget{{ with $labels.user }} of user {{ . }}{{ end }}{{ with $labels.team }} of team {{ . }}{{ end }}{{ with $labels.project }} for {{ . }}{{ end }} is spent"
          description: The cost of this calendar day or month has reached a budget.
          command: dsh-exporter usage --by day,project
          runbook_url: docs/runbooks.md#dshbudgetspent
      - alert: DshBudgetInvalid
        expr: |-
          dsh:budget unless (dsh:budget{period=~"day|month", currency!~"|[$¥元]|RMB|[A-Za-z][a-z]{2}"}
          and ignoring (period, currency, team, user, project) dsh:limit:budget_warning_share)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A budget of {{ $value }} can never alert: check its labels"
          description: A budget requires a period of day or month and a currency such as USD. The only other labels allowed are team, user and project.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshbudgetinvalid

  - name: dsh-exporter
    rules:
      - alert: DshExportFailing
        expr: |-
          sum without (outcome) (dsh:exports:increase15m{outcome="failed"}) >= scalar(dsh:limit:failed_exports)
          >= scalar(dsh:limit:failed_export_share) * sum without (outcome) (dsh:exports:increase15m)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} cannot push its {{ $labels.signal }}"
          description: The count and the ratio of failed OTLP requests both reached their limits in 15 minutes.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshexportfailing
      - alert: DshOutboxDropping
        expr: dsh:outbox_drops:increase1h > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} dropped unexported spans or metrics: {{ $labels.reason }}"
          description: In the last hour an outbox file was dropped before it was exported to the collector.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshoutboxdropping
      - alert: DshEventsUnreadable
        expr: dsh:unreadable:increase1h{reason!="unknown_type"} > 0
        labels: { severity: warning }
        annotations:
          summary: "The exporter on {{ $labels.host }} cannot parse dsh events: {{ $labels.reason }}{{ with $labels.fact }} {{ . }}{{ end }}"
          description: In the last hour an event or field that the exporter requires was unreadable or missing, or a log had a newer format.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dsheventsunreadable
      - alert: DshLabelOverflow
        expr: dsh:label_overflows:increase1h > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} has too many values of {{ $labels.label }}"
          description: In the last hour a label was at its cardinality limit, and new values were counted as _other.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshlabeloverflow
      - alert: DshSamplerFailing
        expr: dsh:sampler_up:live == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.sampler }} sampler on {{ $labels.host }} is failing
          description: A host sampler fails or times out.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshsamplerfailing
      - alert: DshConfigInvalid
        expr: dsh:config_errors:live > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The exporter on {{ $labels.host }} ignores {{ printf "%.0f" $value }} of its config keys
          description: A key in the exporter's config is unknown or has an invalid value.
          command: dsh-exporter doctor
          runbook_url: docs/runbooks.md#dshconfiginvalid

  # The rest of the file records the series that the alerts read. To keep a custom label, see "Labels" in docs/alerts.md.
  - name: dsh-present
    rules:
      # When each instance last reported, if that was in the last 3 minutes and it has not stopped.
      - record: dsh:instance:last_report
        expr: max by (service_instance_id, job, instance, host, role) ((timestamp(dsh_exporter_running) > time() - 180 and dsh_exporter_running == 1) and on (job, instance) up or on (service_instance_id) (timestamp(dsh_exporter_running) > time() - 180 and dsh_exporter_running == 1))
      - record: dsh:cpu:live
        expr: |-
          max by (host, role, team, user) (
            (dsh_status_cpu_percent and timestamp(dsh_status_cpu_percent) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report) / 100
          )
      - record: dsh:memory:live
        expr: |-
          max by (host, role, team, user) (
            1 - (dsh_host_memory_available_bytes and timestamp(dsh_host_memory_available_bytes) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report)
            / on (service_instance_id) group_left () max by (service_instance_id) (dsh_host_memory_limit_bytes)
          )
      - record: dsh:disk:live
        expr: |-
          max by (host, role, team, user, mount) (
            dsh_status_disk_percent and timestamp(dsh_status_disk_percent) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:event_loop:live
        expr: |-
          max by (host, role, team, user) (
            (dsh_status_event_loop_delay_ms and timestamp(dsh_status_event_loop_delay_ms) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report) / 1000
          )
      - record: dsh:cpu_threshold:live
        expr: |-
          min by (host, role, team, user) (
            dsh_alert_threshold_cpu_ratio and timestamp(dsh_alert_threshold_cpu_ratio) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:memory_threshold:live
        expr: |-
          min by (host, role, team, user) (
            dsh_alert_threshold_memory_ratio and timestamp(dsh_alert_threshold_memory_ratio) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:disk_threshold:live
        expr: |-
          min by (host, role, team, user) (
            dsh_alert_threshold_disk_ratio and timestamp(dsh_alert_threshold_disk_ratio) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:event_loop_threshold:live
        expr: |-
          min by (host, role, team, user) (
            dsh_alert_threshold_event_loop_seconds and timestamp(dsh_alert_threshold_event_loop_seconds) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:hysteresis:live
        expr: |-
          max by (host, role, team, user) (
            dsh_alert_hysteresis_ratio and timestamp(dsh_alert_hysteresis_ratio) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:disk_hours_left:live
        expr: |-
          min by (host, role, team, user, mount) (
            (dsh_status_disk_avail_bytes and timestamp(dsh_status_disk_avail_bytes) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report)
            / (-deriv(dsh_status_disk_avail_bytes[1h]) > 0) / 3600
          )
      - record: dsh:failed_plugin:live
        expr: |-
          max by (host, role, team, user, plugin) (
            dsh_plugin_failure and timestamp(dsh_plugin_failure) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:api_key:live
        expr: |-
          max by (host, role, team, user, service_instance_id) (
            dsh_status_api_key_configured and timestamp(dsh_status_api_key_configured) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:silent_seconds:live
        expr: |-
          max by (host, role, team, user, session_id, agent_kind, waiting_on, project) (
            dsh_agent_silence_seconds and timestamp(dsh_agent_silence_seconds) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:waiting_seconds:live
        expr: |-
          max by (host, role, team, user, session_id, agent_kind, waiting_on, project) (
            -(dsh_agent_waiting_since_timestamp_seconds{waiting_on=~"approval|answer"} and timestamp(dsh_agent_waiting_since_timestamp_seconds{waiting_on=~"approval|answer"}) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report)
            + on (service_instance_id) group_left () max by (service_instance_id) (dsh_exporter_heartbeat_timestamp_seconds)
          )
      - record: dsh:skill_with_no_result:live
        expr: |-
          max by (host, role, team, user, session_id, skill, trigger, project) (
            dsh_skill_call_elapsed_seconds{status="no_result"} and timestamp(dsh_skill_call_elapsed_seconds{status="no_result"}) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:looping:live
        expr: |-
          max by (host, role, team, user, session_id, rule, project) (
            dsh_agent_looping and timestamp(dsh_agent_looping) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:costly_turn:live
        expr: |-
          max by (host, role, team, user, session_id, project) (
            dsh_audit_session_finding_timestamp_seconds{rule="costly-turn", severity="warning"} and timestamp(dsh_audit_session_finding_timestamp_seconds{rule="costly-turn", severity="warning"}) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:sampler_up:live
        expr: |-
          max by (host, role, team, user, sampler) (
            dsh_exporter_sampler_up and timestamp(dsh_exporter_sampler_up) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )
      - record: dsh:config_errors:live
        expr: |-
          max by (host, role, team, user) (
            dsh_exporter_config_errors and timestamp(dsh_exporter_config_errors) >= on (service_instance_id, job, instance) group_left () dsh:instance:last_report
          )

  - name: dsh-servers
    rules:
      # A failed scrape produces only `up`, so the labels come from the last successful scrape, and later from the alert.
      - record: dsh:server:unreachable
        expr: |-
          max by (host, role, team, user, job, instance) (
            topk by (job, instance) (1, last_over_time(dsh_exporter_heartbeat_timestamp_seconds{role!="job", service_instance_id!~"history-.*"}[1d]))
              and on (service_instance_id) last_over_time(dsh_exporter_running{role="server"}[1d])
              unless on (service_instance_id) dsh:instance:last_report
            or on (job, instance) ALERTS{alertname="DshDown", instance!=""}
            or on (job, instance) label_replace(up{job="dsh", role="server", host=""}, "host", "$1", "instance", "(.*)")
            or on (job, instance) up{job="dsh", role="server"}
          ) and on (job, instance) up == 0
      # A server that stopped pushing: 0 if it reported a shutdown, else 1.
      # A pushed series has no `instance`, or has its instance id as that label. A removed scrape target is excluded.
      - record: dsh:server:gone
        expr: |-
          max by (host, role, team, user) (
            (last_over_time(dsh_exporter_running{role="server", instance=""}[1d]) or last_over_time(dsh_exporter_running{role="server"}[1d])
              and on (instance) label_replace(group by (service_instance_id) (last_over_time(dsh_exporter_running{role="server"}[1d])), "instance", "$1", "service_instance_id", "(.*)"))
            and on (service_instance_id) topk by (host) (1, last_over_time(dsh_exporter_heartbeat_timestamp_seconds{role!="job", service_instance_id!~"history-.*"}[1d])) > time() - 86400
          ) unless on (host, role) dsh:instance:last_report

  - name: dsh-recent
    rules:
      # The owner labels of each instance that reported in the last hour.
      - record: dsh:instance:owner
        expr: |-
          group by (host, role, team, user, service_instance_id) (
            topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h]))))
          )
      # Instances that have not pushed totals from well before the window. Late data does not trigger alerts.
      - record: dsh:instance:timely15m
        expr: |-
          group by (host, role, team, user, service_instance_id) (
            topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h]))))
          ) unless on (service_instance_id) (min_over_time(dsh_exporter_heartbeat_timestamp_seconds[17m]) < time() - 900 - 300
            unless on (service_instance_id) (dsh_exporter_heartbeat_timestamp_seconds and on (job, instance) up))
      - record: dsh:instance:timely30m
        expr: |-
          group by (host, role, team, user, service_instance_id) (
            topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h]))))
          ) unless on (service_instance_id) (min_over_time(dsh_exporter_heartbeat_timestamp_seconds[32m]) < time() - 1800 - 300
            unless on (service_instance_id) (dsh_exporter_heartbeat_timestamp_seconds and on (job, instance) up))
      - record: dsh:instance:timely1h
        expr: |-
          group by (host, role, team, user, service_instance_id) (
            topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1h]))))
          ) unless on (service_instance_id) (min_over_time(dsh_exporter_heartbeat_timestamp_seconds[62m]) < time() - 3600 - 300
            unless on (service_instance_id) (dsh_exporter_heartbeat_timestamp_seconds and on (job, instance) up))
      # Instances whose series, if first seen in the window, started at 0 in it.
      - record: dsh:instance:watched15m
        expr: |-
          group by (service_instance_id) (
            last_over_time(dsh_exporter_start_time_seconds{role!="job"}[15m]) >= time() - 900 - 300
            or count_over_time(dsh_exporter_start_time_seconds{role!="job"}[23h] offset 15m) > 1
            or min_over_time(dsh_exporter_heartbeat_timestamp_seconds{role="job"}[15m]) >= time() - 900 - 300
          )
      - record: dsh:instance:watched30m
        expr: |-
          group by (service_instance_id) (
            last_over_time(dsh_exporter_start_time_seconds{role!="job"}[30m]) >= time() - 1800 - 300
            or count_over_time(dsh_exporter_start_time_seconds{role!="job"}[23h] offset 30m) > 1
            or min_over_time(dsh_exporter_heartbeat_timestamp_seconds{role="job"}[30m]) >= time() - 1800 - 300
          )
      - record: dsh:instance:watched1h
        expr: |-
          group by (service_instance_id) (
            last_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]) >= time() - 3600 - 300
            or count_over_time(dsh_exporter_start_time_seconds{role!="job"}[23h] offset 1h) > 1
            or min_over_time(dsh_exporter_heartbeat_timestamp_seconds{role="job"}[1h]) >= time() - 3600 - 300
          )
      # Each increase is a series' maximum in the window, minus its maximum in the previous day.
      # With no value in that day, its first value is subtracted, unless the series is known to have started at 0.
      - record: dsh:requests:increase15m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, error_type) ((sum by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count[15m]))
            or label_replace(-(
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count[1d] offset 15m))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (min_over_time(gen_ai_client_inference_duration_seconds_count[15m]) unless on (service_instance_id) dsh:instance:watched15m)
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (count_over_time(gen_ai_client_inference_duration_seconds_count{role!="job"}[15m])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[15m]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely15m
          or ((
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count{error_type=~"auth|quota"}[15m]))
            - (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time((max_over_time(gen_ai_client_inference_duration_seconds_count{error_type=~"auth|quota"}[2m]) and on (service_instance_id) min_over_time(dsh_exporter_heartbeat_timestamp_seconds[2m]) < time() - 180)[19m:1m]))
            or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count{error_type=~"auth|quota"}[15m])))
          ) >= 0
          and on (service_instance_id) (min_over_time(dsh_exporter_heartbeat_timestamp_seconds[17m]) < time() - 900 - 300
            unless on (service_instance_id) (dsh_exporter_heartbeat_timestamp_seconds and on (job, instance) up))
          unless on (service_instance_id) (min_over_time(dsh_exporter_heartbeat_timestamp_seconds[3m]) < time() - 900 - 300
            unless on (service_instance_id) (dsh_exporter_heartbeat_timestamp_seconds and on (job, instance) up))) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner)
      # Sums all of a team's jobs under this series' initial host and user labels, so that they page once.
      - record: dsh:job_auth_errors:increase15m
        expr: |-
          0 * (
            max by (host, role, team, user, gen_ai_provider_name) (dsh:job_auth_errors:increase15m)
            or ignoring (host, user) topk without (host, user) (1, sum by (host, role, team, user, gen_ai_provider_name) (dsh:requests:increase15m{role="job", error_type="auth"} > 0))
          ) + ignoring (host, user) group_left () sum without (host, user) (sum by (host, role, team, user, gen_ai_provider_name) (dsh:requests:increase15m{role="job", error_type="auth"} > 0))
      # Sums all of a team's jobs under this series' initial host and user labels, so that they page once.
      - record: dsh:job_quota_errors:increase15m
        expr: |-
          0 * (
            max by (host, role, team, user, gen_ai_provider_name) (dsh:job_quota_errors:increase15m)
            or ignoring (host, user) topk without (host, user) (1, sum by (host, role, team, user, gen_ai_provider_name) (dsh:requests:increase15m{role="job", error_type="quota"} > 0))
          ) + ignoring (host, user) group_left () sum without (host, user) (sum by (host, role, team, user, gen_ai_provider_name) (dsh:requests:increase15m{role="job", error_type="quota"} > 0))
      - record: dsh:turns:increase15m
        expr: |-
          sum by (host, role, team, user, error_type) ((sum by (service_instance_id, agent_kind, error_type, project) (
            max by (service_instance_id, agent_kind, error_type, project) (max_over_time(gen_ai_invoke_agent_duration_seconds_count[15m]))
            or label_replace(-(
              max by (service_instance_id, agent_kind, error_type, project) (max_over_time(gen_ai_invoke_agent_duration_seconds_count[1d] offset 15m))
              or min by (service_instance_id, agent_kind, error_type, project) (min_over_time(gen_ai_invoke_agent_duration_seconds_count[15m]) unless on (service_instance_id) dsh:instance:watched15m)
              unless max by (service_instance_id, agent_kind, error_type, project) (count_over_time(gen_ai_invoke_agent_duration_seconds_count{role!="job"}[15m])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[15m]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely15m)
      - record: dsh:failed_skills:increase15m
        expr: |-
          sum by (host, role, team, user, skill, project) ((sum by (service_instance_id, skill, trigger, outcome, project) (
            max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh_skill_invocations_total{outcome="failed"}[15m]))
            or label_replace(-(
              max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh_skill_invocations_total{outcome="failed"}[1d] offset 15m))
              or min by (service_instance_id, skill, trigger, outcome, project) (min_over_time(dsh_skill_invocations_total{outcome="failed"}[15m]) unless on (service_instance_id) dsh:instance:watched15m)
              unless max by (service_instance_id, skill, trigger, outcome, project) (count_over_time(dsh_skill_invocations_total{role!="job", outcome="failed"}[15m])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[15m]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely15m)
      - record: dsh:checks:increase30m
        expr: |-
          sum by (host, role, team, user, kind, outcome, project) ((sum by (service_instance_id, kind, outcome, project) (
            max by (service_instance_id, kind, outcome, project) (max_over_time(dsh_verification_runs_total[30m]))
            or label_replace(-(
              max by (service_instance_id, kind, outcome, project) (max_over_time(dsh_verification_runs_total[1d] offset 30m))
              or min by (service_instance_id, kind, outcome, project) (min_over_time(dsh_verification_runs_total[30m]) unless on (service_instance_id) dsh:instance:watched30m)
              unless max by (service_instance_id, kind, outcome, project) (count_over_time(dsh_verification_runs_total{role!="job"}[30m])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[30m]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely30m)
      - record: dsh:checks_never_passing:increase30m
        expr: max without (kind, outcome) (dsh:checks:increase30m{outcome="failed"} unless ignoring (outcome) dsh:checks:increase30m{outcome="passed"} > 0)
      - record: dsh:failing_sessions:seen30m
        expr: group by (host, role, team, user, project, session_id) (last_over_time(dsh_audit_session_finding_timestamp_seconds{rule="verification-repeated-failure"}[30m]))
      - record: dsh:tokens:increase1h
        expr: |-
          sum by (host, role, team, user) ((sum by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_input_tokens_total[1h]))
            or label_replace(-(
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_input_tokens_total[1d] offset 1h))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (min_over_time(gen_ai_client_inference_usage_input_tokens_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (count_over_time(gen_ai_client_inference_usage_input_tokens_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)
        labels: { type: input }
      - record: dsh:tokens:increase1h
        expr: |-
          sum by (host, role, team, user) ((sum by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_output_tokens_total[1h]))
            or label_replace(-(
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_output_tokens_total[1d] offset 1h))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (min_over_time(gen_ai_client_inference_usage_output_tokens_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (count_over_time(gen_ai_client_inference_usage_output_tokens_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)
        labels: { type: output }
      - record: dsh:cost:increase1h
        expr: |-
          sum by (host, role, team, user, currency) ((sum by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[1h]))
            or label_replace(-(
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[1d] offset 1h))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (min_over_time(dsh_model_cost_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (count_over_time(dsh_model_cost_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)

  - name: dsh-faults
    rules:
      - record: dsh:exports:increase15m
        expr: |-
          sum by (host, role, team, user, signal, outcome) ((sum by (service_instance_id, signal, outcome) (
            max by (service_instance_id, signal, outcome) (max_over_time(dsh_exporter_exports_total[15m]))
            or label_replace(-(
              max by (service_instance_id, signal, outcome) (max_over_time(dsh_exporter_exports_total[1d] offset 15m))
              or min by (service_instance_id, signal, outcome) (min_over_time(dsh_exporter_exports_total[15m]) unless on (service_instance_id) dsh:instance:watched15m)
              unless max by (service_instance_id, signal, outcome) (count_over_time(dsh_exporter_exports_total{role!="job"}[15m])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[15m]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely15m)
      - record: dsh:unreadable:increase1h
        expr: |-
          sum by (host, role, team, user, reason) ((sum by (service_instance_id, reason) (
            max by (service_instance_id, reason) (max_over_time(dsh_exporter_skipped_events_total[1h]))
            or label_replace(-(
              max by (service_instance_id, reason) (max_over_time(dsh_exporter_skipped_events_total[1d] offset 1h))
              or min by (service_instance_id, reason) (min_over_time(dsh_exporter_skipped_events_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, reason) (count_over_time(dsh_exporter_skipped_events_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)
      - record: dsh:unreadable:increase1h
        expr: |-
          sum by (host, role, team, user) ((sum by (service_instance_id) (
            max by (service_instance_id) (max_over_time(dsh_exporter_unknown_format_sessions_total[1h]))
            or label_replace(-(
              max by (service_instance_id) (max_over_time(dsh_exporter_unknown_format_sessions_total[1d] offset 1h))
              or min by (service_instance_id) (min_over_time(dsh_exporter_unknown_format_sessions_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id) (count_over_time(dsh_exporter_unknown_format_sessions_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)
        labels: { reason: unknown_format }
      - record: dsh:unreadable:increase1h
        expr: |-
          sum by (host, role, team, user, fact) ((sum by (service_instance_id, fact) (
            max by (service_instance_id, fact) (max_over_time(dsh_exporter_missing_facts_total[1h]))
            or label_replace(-(
              max by (service_instance_id, fact) (max_over_time(dsh_exporter_missing_facts_total[1d] offset 1h))
              or min by (service_instance_id, fact) (min_over_time(dsh_exporter_missing_facts_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, fact) (count_over_time(dsh_exporter_missing_facts_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)
        labels: { reason: missing }
      - record: dsh:outbox_drops:increase1h
        expr: |-
          sum by (host, role, team, user, reason) ((sum by (service_instance_id, reason) (
            max by (service_instance_id, reason) (max_over_time(dsh_exporter_outbox_dropped_total[1h]))
            or label_replace(-(
              max by (service_instance_id, reason) (max_over_time(dsh_exporter_outbox_dropped_total[1d] offset 1h))
              or min by (service_instance_id, reason) (min_over_time(dsh_exporter_outbox_dropped_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, reason) (count_over_time(dsh_exporter_outbox_dropped_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)
      - record: dsh:label_overflows:increase1h
        expr: |-
          sum by (host, role, team, user, label) ((sum by (service_instance_id, label) (
            max by (service_instance_id, label) (max_over_time(dsh_exporter_label_overflows_total[1h]))
            or label_replace(-(
              max by (service_instance_id, label) (max_over_time(dsh_exporter_label_overflows_total[1d] offset 1h))
              or min by (service_instance_id, label) (min_over_time(dsh_exporter_label_overflows_total[1h]) unless on (service_instance_id) dsh:instance:watched1h)
              unless max by (service_instance_id, label) (count_over_time(dsh_exporter_label_overflows_total{role!="job"}[1h])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1h]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:timely1h)

  # The cost dashboard's query, for the current day and month: each series' maximum, minus its maximum at the start.
  # A range cannot begin at a computed time, so subqueries find that value in steps of 15 minutes.
  - name: dsh-spending
    interval: 2m
    rules:
      - record: dsh:budget:period_start
        expr: round(time() - vector(time() + 3600 * scalar(dsh:limit:budget_utc_offset_hours)) % 86400)
        labels: { period: day }
      - record: dsh:budget:period_start
        expr: round(time() - vector(time() + 3600 * scalar(dsh:limit:budget_utc_offset_hours)) % 86400) - 86400 * (day_of_month(vector(time() + 3600 * scalar(dsh:limit:budget_utc_offset_hours))) - 1)
        labels: { period: month }
      - record: dsh:budget:cost
        expr: |-
          sum by (team, user, project, currency) ((sum by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[1d]))
            or label_replace(-(
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[35d] offset 1d)
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m]) and on () vector(time()) <= scalar(max(last_over_time(dsh:budget:period_start{period="day"}[1h] @ end()))))[1d:15m]), "age", "0d", "", ""))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (min_over_time(dsh_model_cost_total{role!="job"}[1d]) unless on (service_instance_id) (last_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d]) >= scalar(max(dsh:budget:period_start{period="day"})) - 300
          or count_over_time(dsh_exporter_start_time_seconds{role!="job"}[34d] offset 1d) > 1))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (count_over_time(dsh_model_cost_total{role!="job"}[1d])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) + on (service_instance_id) group_left (team, user) 0 * topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d])))))
          and on () dsh:budget:period_start{period="day"} == scalar(round(time() - vector(time() + 3600 * scalar(dsh:limit:budget_utc_offset_hours)) % 86400))
        labels: { period: day }
      - record: dsh:budget:cost
        expr: |-
          sum by (team, user, project, currency) ((sum by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (
            max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[31d]))
            or label_replace(-(
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[35d] offset 31d)
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m]) and on () vector(time()) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "0d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 4d) and on () vector(time() - 4 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "4d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 8d) and on () vector(time() - 8 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "8d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 12d) and on () vector(time() - 12 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "12d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 16d) and on () vector(time() - 16 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "16d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 20d) and on () vector(time() - 20 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "20d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 24d) and on () vector(time() - 24 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[4d:15m]), "age", "24d", "", "")
                or label_replace(max_over_time((max_over_time(dsh_model_cost_total[15m] offset 28d) and on () vector(time() - 28 * 86400) <= scalar(max(last_over_time(dsh:budget:period_start{period="month"}[1h] @ end()))))[3d:15m]), "age", "28d", "", ""))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (min_over_time(dsh_model_cost_total{role!="job"}[31d]) unless on (service_instance_id) (last_over_time(dsh_exporter_start_time_seconds{role!="job"}[31d]) >= scalar(max(dsh:budget:period_start{period="month"})) - 300
          or count_over_time(dsh_exporter_start_time_seconds{role!="job"}[34d] offset 31d) > 1))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (count_over_time(dsh_model_cost_total{role!="job"}[31d])) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[31d]))
            ) < 0, "term", "baseline", "", "")
          ) >= 0) + on (service_instance_id) group_left (team, user) 0 * topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[31d])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[31d])))))
          and on () dsh:budget:period_start{period="month"} == scalar(round(time() - vector(time() + 3600 * scalar(dsh:limit:budget_utc_offset_hours)) % 86400) - 86400 * (day_of_month(vector(time() + 3600 * scalar(dsh:limit:budget_utc_offset_hours))) - 1))
        labels: { period: month }
      # Coarser sums come first: cost with no team has the labels of the total, and `or` keeps its left operand.
      - record: dsh:budget:spent
        expr: |-
          sum by (period, currency) (dsh:budget:cost)
          or sum by (period, currency, team) (dsh:budget:cost)
          or sum by (period, currency, user) (dsh:budget:cost)
          or sum by (period, currency, team, user) (dsh:budget:cost)
          or sum by (period, currency, project) (dsh:budget:cost)
          or sum by (period, currency, team, project) (dsh:budget:cost)
          or sum by (period, currency, user, project) (dsh:budget:cost)
          or sum by (period, currency, team, user, project) (dsh:budget:cost)

  # A copy of each counter value, recorded when it changes.
  - name: dsh-totals
    interval: 1m
    rules:
      - record: dsh:usage:evaluated
        expr: vector(1)
      - record: dsh:instance:watched1d
        expr: |-
          group by (service_instance_id) (
            last_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d]) >= time() - 86400 - 300
            or count_over_time(dsh_exporter_start_time_seconds{role!="job"}[23h] offset 1d) > 1
            or min_over_time(dsh_exporter_heartbeat_timestamp_seconds{role="job"}[1d]) >= time() - 86400 - 300
          ) and on (service_instance_id) last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d])
      - record: dsh:instance:repeated1d
        expr: |-
          max by (service_instance_id) (max_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d]))
            == max by (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[35d] offset 1d))
            unless on (service_instance_id) last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d] offset 1d)
      - record: dsh:instance:owner1d
        expr: |-
          group by (host, role, team, user, service_instance_id) (
            topk by (service_instance_id) (1, ((last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d])) and on (job, instance) up or on (service_instance_id) (last_over_time(dsh_exporter_heartbeat_timestamp_seconds[1d]))))
          )
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh:usage:total{counter="cost"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: cost }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (max_over_time(dsh_model_cache_miss_cost_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (max_over_time(dsh_model_cache_miss_cost_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (max_over_time(dsh:usage:total{counter="cache_miss_cost"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: cache_miss_cost }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_input_tokens_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_input_tokens_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="input_tokens"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: input_tokens }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_cache_read_input_tokens_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_cache_read_input_tokens_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="cached_tokens"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: cached_tokens }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_output_tokens_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_output_tokens_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="output_tokens"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: output_tokens }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh_model_unpriced_tokens_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh_model_unpriced_tokens_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="unpriced_tokens"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: unpriced_tokens }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (max_over_time(dsh_model_unpriced_searches_total[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (max_over_time(dsh_model_unpriced_searches_total[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (max_over_time(dsh:usage:total{counter="unpriced_searches"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: unpriced_searches }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count[1d]))
          unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count[1d]))
            <= max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(dsh:usage:total{counter="requests"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: requests }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, agent_kind, error_type, project) (max_over_time(gen_ai_invoke_agent_duration_seconds_count[1d]))
          unless max by (service_instance_id, agent_kind, error_type, project) (max_over_time(gen_ai_invoke_agent_duration_seconds_count[1d]))
            <= max by (service_instance_id, agent_kind, error_type, project) (max_over_time(dsh:usage:total{counter="turns"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: turns }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, gen_ai_tool_name, error_type, project) (max_over_time(dsh_tool_calls_total[1d]))
          unless max by (service_instance_id, gen_ai_tool_name, error_type, project) (max_over_time(dsh_tool_calls_total[1d]))
            <= max by (service_instance_id, gen_ai_tool_name, error_type, project) (max_over_time(dsh:usage:total{counter="tool_calls"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: tool_calls }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh_skill_invocations_total[1d]))
          unless max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh_skill_invocations_total[1d]))
            <= max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh:usage:total{counter="skill_invocations"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: skill_invocations }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, skill, currency, project) (max_over_time(dsh_skill_cost_total[1d]))
          unless max by (service_instance_id, skill, currency, project) (max_over_time(dsh_skill_cost_total[1d]))
            <= max by (service_instance_id, skill, currency, project) (max_over_time(dsh:usage:total{counter="skill_cost"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: skill_cost }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, rule, severity, project) (max_over_time(dsh_audit_findings_total[1d]))
          unless max by (service_instance_id, rule, severity, project) (max_over_time(dsh_audit_findings_total[1d]))
            <= max by (service_instance_id, rule, severity, project) (max_over_time(dsh:usage:total{counter="findings"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: findings }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, type, project) (max_over_time(dsh_code_lines_total[1d]))
          unless max by (service_instance_id, type, project) (max_over_time(dsh_code_lines_total[1d]))
            <= max by (service_instance_id, type, project) (max_over_time(dsh:usage:total{counter="code_lines"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: code_lines }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, project) (max_over_time(dsh_code_commits_total[1d]))
          unless max by (service_instance_id, project) (max_over_time(dsh_code_commits_total[1d]))
            <= max by (service_instance_id, project) (max_over_time(dsh:usage:total{counter="commits"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: commits }
      - record: dsh:usage:total
        expr: |-
          (max by (service_instance_id, project) (max_over_time(dsh_agent_active_time_seconds_total[1d]))
          unless max by (service_instance_id, project) (max_over_time(dsh_agent_active_time_seconds_total[1d]))
            <= max by (service_instance_id, project) (max_over_time(dsh:usage:total{counter="active_seconds"}[1d]))
          ) * on (service_instance_id) group_left (host, role, team, user) dsh:instance:owner1d
        labels: { counter: active_seconds }

  # The part of each total that is not yet counted, 2 minutes later: see docs/queries.md. Do not shorten the interval.
  - name: dsh-usage
    interval: 1m
    rules:
      - record: dsh:cost:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (1, max_over_time(dsh:usage:total{counter="cost"}[1d] offset 2m)) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh_model_cost_total[35d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="cost"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (min_over_time(dsh_model_cost_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (count_over_time(dsh_model_cost_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, currency, price_period, project, purpose) (max_over_time(dsh:usage:total{counter="cost"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_model_cost_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:cache_miss_cost:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (1, max_over_time(dsh:usage:total{counter="cache_miss_cost"}[1d] offset 2m)) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (max_over_time(dsh_model_cache_miss_cost_total[35d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="cache_miss_cost"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (min_over_time(dsh_model_cache_miss_cost_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (count_over_time(dsh_model_cache_miss_cost_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, cause, currency, project) (max_over_time(dsh:usage:total{counter="cache_miss_cost"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_model_cache_miss_cost_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:input_tokens:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (1, (max_over_time(dsh:usage:total{counter="input_tokens"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_input_tokens_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="input_tokens"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (min_over_time(gen_ai_client_inference_usage_input_tokens_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (count_over_time(gen_ai_client_inference_usage_input_tokens_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="input_tokens"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(gen_ai_client_inference_usage_input_tokens_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:cached_tokens:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (1, (max_over_time(dsh:usage:total{counter="cached_tokens"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_cache_read_input_tokens_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="cached_tokens"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (min_over_time(gen_ai_client_inference_usage_cache_read_input_tokens_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (count_over_time(gen_ai_client_inference_usage_cache_read_input_tokens_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="cached_tokens"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(gen_ai_client_inference_usage_cache_read_input_tokens_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:output_tokens:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (1, (max_over_time(dsh:usage:total{counter="output_tokens"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(gen_ai_client_inference_usage_output_tokens_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="output_tokens"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (min_over_time(gen_ai_client_inference_usage_output_tokens_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (count_over_time(gen_ai_client_inference_usage_output_tokens_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="output_tokens"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(gen_ai_client_inference_usage_output_tokens_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:unpriced_tokens:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (1, (max_over_time(dsh:usage:total{counter="unpriced_tokens"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh_model_unpriced_tokens_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="unpriced_tokens"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (min_over_time(dsh_model_unpriced_tokens_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (count_over_time(dsh_model_unpriced_tokens_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model, project, purpose) (max_over_time(dsh:usage:total{counter="unpriced_tokens"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_model_unpriced_tokens_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:unpriced_searches:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (1, (max_over_time(dsh:usage:total{counter="unpriced_searches"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (max_over_time(dsh_model_unpriced_searches_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="unpriced_searches"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (min_over_time(dsh_model_unpriced_searches_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (count_over_time(dsh_model_unpriced_searches_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, project, purpose) (max_over_time(dsh:usage:total{counter="unpriced_searches"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_model_unpriced_searches_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:requests:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (
            topk by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (1, (max_over_time(dsh:usage:total{counter="requests"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) group_left () (
              max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(gen_ai_client_inference_duration_seconds_count[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="requests"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (min_over_time(gen_ai_client_inference_duration_seconds_count[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (count_over_time(gen_ai_client_inference_duration_seconds_count{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_provider_name, gen_ai_request_model, error_type, project, purpose) (max_over_time(dsh:usage:total{counter="requests"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(gen_ai_client_inference_duration_seconds_count[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:turns:increase1m
        expr: |-
          sum by (host, role, team, user, agent_kind, error_type, project) (
            topk by (service_instance_id, agent_kind, error_type, project) (1, (max_over_time(dsh:usage:total{counter="turns"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, agent_kind, error_type, project) group_left () (
              max by (service_instance_id, agent_kind, error_type, project) (max_over_time(gen_ai_invoke_agent_duration_seconds_count[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="turns"}[1d] offset 30s))
              or min by (service_instance_id, agent_kind, error_type, project) (min_over_time(gen_ai_invoke_agent_duration_seconds_count[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, agent_kind, error_type, project) (count_over_time(gen_ai_invoke_agent_duration_seconds_count{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, agent_kind, error_type, project) (max_over_time(dsh:usage:total{counter="turns"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(gen_ai_invoke_agent_duration_seconds_count[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:tool_calls:increase1m
        expr: |-
          sum by (host, role, team, user, gen_ai_tool_name, error_type, project) (
            topk by (service_instance_id, gen_ai_tool_name, error_type, project) (1, (max_over_time(dsh:usage:total{counter="tool_calls"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, gen_ai_tool_name, error_type, project) group_left () (
              max by (service_instance_id, gen_ai_tool_name, error_type, project) (max_over_time(dsh_tool_calls_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="tool_calls"}[1d] offset 30s))
              or min by (service_instance_id, gen_ai_tool_name, error_type, project) (min_over_time(dsh_tool_calls_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, gen_ai_tool_name, error_type, project) (count_over_time(dsh_tool_calls_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, gen_ai_tool_name, error_type, project) (max_over_time(dsh:usage:total{counter="tool_calls"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_tool_calls_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:skill_invocations:increase1m
        expr: |-
          sum by (host, role, team, user, skill, trigger, outcome, project) (
            topk by (service_instance_id, skill, trigger, outcome, project) (1, (max_over_time(dsh:usage:total{counter="skill_invocations"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, skill, trigger, outcome, project) group_left () (
              max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh_skill_invocations_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="skill_invocations"}[1d] offset 30s))
              or min by (service_instance_id, skill, trigger, outcome, project) (min_over_time(dsh_skill_invocations_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, skill, trigger, outcome, project) (count_over_time(dsh_skill_invocations_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, skill, trigger, outcome, project) (max_over_time(dsh:usage:total{counter="skill_invocations"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_skill_invocations_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:skill_cost:increase1m
        expr: |-
          sum by (host, role, team, user, skill, currency, project) (
            topk by (service_instance_id, skill, currency, project) (1, max_over_time(dsh:usage:total{counter="skill_cost"}[1d] offset 2m)) - on (service_instance_id, skill, currency, project) group_left () (
              max by (service_instance_id, skill, currency, project) (max_over_time(dsh_skill_cost_total[35d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="skill_cost"}[1d] offset 30s))
              or min by (service_instance_id, skill, currency, project) (min_over_time(dsh_skill_cost_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, skill, currency, project) (count_over_time(dsh_skill_cost_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, skill, currency, project) (max_over_time(dsh:usage:total{counter="skill_cost"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_skill_cost_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:findings:increase1m
        expr: |-
          sum by (host, role, team, user, rule, severity, project) (
            topk by (service_instance_id, rule, severity, project) (1, (max_over_time(dsh:usage:total{counter="findings"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, rule, severity, project) group_left () (
              max by (service_instance_id, rule, severity, project) (max_over_time(dsh_audit_findings_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="findings"}[1d] offset 30s))
              or min by (service_instance_id, rule, severity, project) (min_over_time(dsh_audit_findings_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, rule, severity, project) (count_over_time(dsh_audit_findings_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, rule, severity, project) (max_over_time(dsh:usage:total{counter="findings"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_audit_findings_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:code_lines:increase1m
        expr: |-
          sum by (host, role, team, user, type, project) (
            topk by (service_instance_id, type, project) (1, (max_over_time(dsh:usage:total{counter="code_lines"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, type, project) group_left () (
              max by (service_instance_id, type, project) (max_over_time(dsh_code_lines_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="code_lines"}[1d] offset 30s))
              or min by (service_instance_id, type, project) (min_over_time(dsh_code_lines_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, type, project) (count_over_time(dsh_code_lines_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, type, project) (max_over_time(dsh:usage:total{counter="code_lines"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_code_lines_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:commits:increase1m
        expr: |-
          sum by (host, role, team, user, project) (
            topk by (service_instance_id, project) (1, (max_over_time(dsh:usage:total{counter="commits"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, project) group_left () (
              max by (service_instance_id, project) (max_over_time(dsh_code_commits_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="commits"}[1d] offset 30s))
              or min by (service_instance_id, project) (min_over_time(dsh_code_commits_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, project) (count_over_time(dsh_code_commits_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, project) (max_over_time(dsh:usage:total{counter="commits"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_code_commits_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      - record: dsh:active_seconds:increase1m
        expr: |-
          sum by (host, role, team, user, project) (
            topk by (service_instance_id, project) (1, (max_over_time(dsh:usage:total{counter="active_seconds"}[1d] offset 2m) unless on (service_instance_id) (last_over_time(dsh:instance:repeated1d[1d])))) - on (service_instance_id, project) group_left () (
              max by (service_instance_id, project) (max_over_time(dsh_agent_active_time_seconds_total[1d] offset 1442m)
                or max_over_time(dsh:usage:counted{counter="active_seconds"}[1d] offset 30s))
              or min by (service_instance_id, project) (min_over_time(dsh_agent_active_time_seconds_total[1d] offset 2m) unless on (service_instance_id) last_over_time(dsh:instance:watched1d[1d]))
              unless max by (service_instance_id, project) (count_over_time(dsh_agent_active_time_seconds_total{role!="job"}[1d] offset 2m)) + 1
                < on (service_instance_id) group_left () max by (service_instance_id) (count_over_time(dsh_exporter_start_time_seconds{role!="job"}[1d] offset 2m))
              or 0 * max by (service_instance_id, project) (max_over_time(dsh:usage:total{counter="active_seconds"}[1d] offset 2m))
            ) > 0
            or 0 * max_over_time(dsh_agent_active_time_seconds_total[1m] offset 2m)
          ) and on () last_over_time(dsh:usage:evaluated[1d] offset 4m)
      # The totals that the rules above have counted.
      - record: dsh:usage:counted
        expr: |-
          max_over_time(dsh:usage:total[1d] offset 2m)
          unless max_over_time(dsh:usage:total[1d] offset 2m) <= max_over_time(dsh:usage:counted[1d] offset 30s)
