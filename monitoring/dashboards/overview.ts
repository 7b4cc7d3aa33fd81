// The overview dashboard: current problems, reporting hosts, and fleet activity and cost.
import { TURN_ERROR_TYPES } from '../../src/session/types.ts'
import { agents, audit, exporter, models, productivity } from '../../src/signals/metrics/catalog.ts'
import { matchValues } from '../promql/index.ts'
import { createCostStats } from './cost.ts'
import { createDashboard } from './dashboard.ts'
import { createFailureTable } from './failures.ts'
import { createAgentStats } from './live-stats.ts'
import { createBarChart, createPointChart, createStatPanel, createTablePanel } from './panels.ts'
import {
  aggregateLiveAgents,
  countFiringAlerts,
  defaultToZero,
  FAILED,
  inRange,
  instances,
  perStep,
  setDefaultLabel,
} from './queries.ts'

const turns = agents.turnDuration
const byHost = ['host', 'role']
const byModel = ['gen_ai_request_model']

const servers = inRange.max(exporter.running, { by: ['host'], role: 'server' })

const liveStats = [
  createStatPanel('Instances reporting', 'dsh processes with a recent heartbeat. With none, agent state is unknown.', {
    query: `count(${instances.live})`,
  }),
  createStatPanel(
    'Servers down',
    'Hosts with the role server that reported in the time range and have no recent heartbeat.',
    {
      query: defaultToZero(`count(${servers} unless on (host) ${instances.live})`),
      thresholdColor: 'red',
    },
  ),
  ...createAgentStats(),
  createStatPanel('Recent warnings', 'Audit warnings that the live instances still retain, one per session and rule.', {
    query: aggregateLiveAgents('count', audit.sessionFinding, matchValues('severity', 'warning')),
    thresholdColor: 'orange',
  }),
]

const alerts = createTablePanel(
  'Firing alerts',
  'Requires the bundled alert rules. Prometheus does not distinguish inactive rules from rules that are not loaded.',
  {
    labels: ['alertname', 'severity', 'host', 'session_id'],
    columns: { Alerts: { query: countFiringAlerts(['alertname', 'severity', 'host', 'session_id']) } },
    empty: 'None firing',
  },
)

const hosts = createTablePanel(
  'Hosts',
  "Every host that reported in the time range. A CI pipeline's runs share one host.",
  {
    labels: ['host', 'role'],
    columns: {
      'Last seen': { query: `1000 * ${inRange.max(exporter.heartbeat, { by: byHost })}`, unit: 'dateTimeFromNow' },
      'Reporting now': { query: `count by (${byHost}) (${instances.live})`, missing: '0' },
      Instances: { query: `count by (${byHost}) (${instances.seen})` },
      Turns: { query: inRange.count(turns, { by: byHost }), missing: '0' },
      'Failed turns': {
        query: inRange.count(turns, { by: byHost, where: [FAILED] }),
        missing: '0',
        thresholdColor: 'orange',
      },
      'Input tokens': { query: inRange.count(models.inputTokens, { by: byHost }), missing: '0' },
      'Output tokens': { query: inRange.count(models.outputTokens, { by: byHost }), missing: '0' },
    },
    empty: 'No host',
  },
)

const activityStats = [
  createStatPanel('Turns', "Turns that ended, subagents' included.", { query: defaultToZero(inRange.count(turns)) }),
  createStatPanel('Failed turns', 'Turns that ended in an error. An aborted or unobserved turn has not failed.', {
    query: defaultToZero(inRange.count(turns, { where: [FAILED] })),
    thresholdColor: 'orange',
  }),
  createStatPanel('Failed model requests', 'Requests that ended in an error, whether or not a retry then succeeded.', {
    query: defaultToZero(inRange.count(models.duration, { where: [FAILED] })),
    thresholdColor: 'orange',
  }),
  createStatPanel('Turn duration, p95', 'Estimated from buckets, each twice as wide as the one before.', {
    query: inRange.quantile(0.95, turns),
    unit: 's',
  }),
  createStatPanel('Subagents', 'Subagents that started a turn.', {
    query: defaultToZero(inRange.count(agents.subagents)),
  }),
  createStatPanel('Compactions', 'Context compactions that ended.', {
    query: defaultToZero(inRange.count(agents.compactions)),
  }),
]

const countLines = (type: string) =>
  defaultToZero(inRange.count(productivity.lines, { where: [matchValues('type', type)] }))

const productivityStats = [
  createStatPanel('Lines added', "By dsh's editing tools. Changes made by shell commands are not counted.", {
    query: countLines('added'),
  }),
  createStatPanel('Lines removed', "By dsh's editing tools.", { query: countLines('removed') }),
  createStatPanel('Uncounted edits', 'Edits with no line counts in the log, which the line totals exclude.', {
    query: defaultToZero(inRange.count(productivity.uncountedEdits)),
  }),
  createStatPanel('Commits', 'Git commits that agents made.', {
    query: defaultToZero(inRange.count(productivity.commits)),
  }),
  createStatPanel('Pull requests', 'Pull requests that agents opened.', {
    query: defaultToZero(inRange.count(productivity.pullRequests)),
  }),
  createStatPanel('Active time', 'Time that agents were active, excluding waits for user input or a subagent.', {
    query: defaultToZero(inRange.count(productivity.activeTime)),
    unit: 's',
  }),
]

const errors = [
  createBarChart('Turns by ending', 'Turns that ended in each step.', {
    series: {
      '{{error_type}}': setDefaultLabel('error_type', 'completed', perStep.count(turns, { by: ['error_type'] })),
    },
    errorTypes: TURN_ERROR_TYPES,
  }),
  createBarChart('Model errors', 'Requests that failed in each step, by cause.', {
    series: { '{{error_type}}': perStep.count(models.duration, { by: ['error_type'], where: [FAILED] }) },
    errorTypes: TURN_ERROR_TYPES,
  }),
]

const successOptions = { by: byModel, where: [matchValues('error_type', '')] }

const latency = [
  createPointChart('Turn duration', 'Turns that ended in each step. An exemplar links to its trace.', {
    series: {
      '{{agent_kind}} mean': perStep.mean(turns, { by: ['agent_kind'] }),
      '{{agent_kind}} p95': perStep.quantile(0.95, turns, { by: ['agent_kind'] }),
    },
    hasExemplars: true,
    unit: 's',
  }),
  createPointChart('Model latency', 'Requests that succeeded in each step. An exemplar links to its trace.', {
    series: {
      '{{gen_ai_request_model}} mean': perStep.mean(models.duration, successOptions),
      '{{gen_ai_request_model}} p95': perStep.quantile(0.95, models.duration, successOptions),
      '{{gen_ai_request_model}} mean to first chunk': perStep.mean(models.firstChunk, successOptions),
    },
    hasExemplars: true,
    unit: 's',
  }),
]

const usageStats = [
  createStatPanel('Input tokens', 'Cached input included.', {
    query: defaultToZero(inRange.count(models.inputTokens)),
  }),
  createStatPanel('Output tokens', 'Reasoning included.', { query: defaultToZero(inRange.count(models.outputTokens)) }),
  createStatPanel('Cache hit rate', 'The share of input tokens that were read from the cache.', {
    query: `(${inRange.count(models.cacheReadTokens)} or vector(0)) / ${inRange.count(models.inputTokens)}`,
    unit: 'percentunit',
  }),
  createStatPanel('Requests', 'Model requests. Each retry is one.', {
    query: defaultToZero(inRange.count(models.duration)),
  }),
]

const usageCharts = [
  createBarChart('Tokens', 'Tokens in each step. Input includes cached input.', {
    series: { input: perStep.count(models.inputTokens), output: perStep.count(models.outputTokens) },
  }),
  createBarChart('Cost by model', 'Cost in each step.', {
    series: { '{{gen_ai_request_model}} ({{currency}})': perStep.count(models.cost, { by: [...byModel, 'currency'] }) },
    unit: 'cost',
  }),
]

const modelTable = createTablePanel('Models', 'Requests, latency, tokens and cost of each model in the time range.', {
  labels: ['gen_ai_request_model', 'currency'],
  columns: {
    Requests: { query: inRange.count(models.duration, { by: byModel }) },
    Failed: {
      query: inRange.count(models.duration, { by: byModel, where: [FAILED] }),
      missing: '0',
      thresholdColor: 'orange',
    },
    Retries: { query: inRange.count(models.retries, { by: byModel }), missing: '0' },
    'Duration, p95': { query: inRange.quantile(0.95, models.duration, successOptions), unit: 's' },
    'Input tokens': { query: inRange.count(models.inputTokens, { by: byModel }), missing: '0' },
    'Output tokens': { query: inRange.count(models.outputTokens, { by: byModel }), missing: '0' },
    Cost: { query: inRange.count(models.cost, { by: [...byModel, 'currency'] }), unit: 'cost' },
    'Unpriced tokens': {
      query: inRange.count(models.unpricedTokens, { by: byModel }),
      missing: '0',
      thresholdColor: 'orange',
    },
    'Unpriced searches': {
      query: inRange.count(models.unpricedSearches, { by: byModel }),
      missing: '0',
      thresholdColor: 'orange',
    },
  },
  empty: 'No requests',
})

export const overviewDashboard = createDashboard({
  name: 'overview',
  title: 'Overview',
  description: 'Current problems, reporting hosts, and fleet activity and cost.',
  from: 'now-24h',
  sections: {
    Now: [liveStats, [alerts]],
    'Failures in the time range': [[createFailureTable('kind', 'turn', 'request')]],
    'Work in the time range': [activityStats, productivityStats, errors, latency],
    'Tokens and cost in the time range': [usageStats, createCostStats(), usageCharts, [modelTable]],
    Fleet: [[hosts]],
  },
})
