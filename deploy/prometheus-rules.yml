# Lazaret alerts its owners by itself. These rules cover what it cannot report, such as its own
# absence, and give teams that alert only through Prometheus the main conditions.
groups:
  - name: lazaret
    rules:
      - alert: LazaretDown
        expr: absent(lazaret_workflow_start_backlog)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Lazaret has reported no metrics for 5 minutes.}

      - alert: LazaretAlertsUndelivered
        expr: lazaret_unreachable_alert_receivers > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "A receiver of Lazaret's alerts cannot be reached; lazaret status names it."}

      - alert: LazaretSourceUnreadable
        expr: lazaret_source_up == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The broker of {{ $labels.source }} cannot be read."}

      - alert: LazaretIntakeBehind
        expr: min_over_time(lazaret_intake_backlog[15m]) > 1000
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} dead letters of {{ $labels.source }} are still on the broker."}

      - alert: LazaretWorkflowsNotStarting
        expr: min_over_time(lazaret_workflow_start_backlog[15m]) > 0 and delta(lazaret_workflow_start_backlog[15m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The backlog of workflows to start is not shrinking.}

      - alert: LazaretBacklogGrowing
        expr: delta(lazaret_open_cases[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "More cases of {{ $labels.source }} keep opening than closing."}

      - alert: LazaretCaseOld
        expr: lazaret_oldest_open_case_age_seconds > 24 * 3600
        labels: {severity: warning}
        annotations: {summary: "A case of {{ $labels.source }} has been open for {{ $value | humanizeDuration }}."}

      - alert: LazaretReplaysFailing
        expr: sum by (source) (increase(lazaret_recoveries_total{outcome=~"failed_again|not_confirmed|effect_failed"}[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "Recoveries of {{ $labels.source }} are failing."}
