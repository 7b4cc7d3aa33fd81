// The skills dashboard: running skill calls, and skill failures, cost and usage.
import { agents, skills } from '../../src/signals/metrics/catalog.ts'
import { createWindow, type Matcher, matchValues, RANGE, type Window } from '../promql/index.ts'
import { createDashboard } from './dashboard.ts'
import { createFailureTable } from './failures.ts'
import { createAgentStats } from './live-stats.ts'
import { createBarChart, createStatPanel, createTablePanel } from './panels.ts'
import { aggregateLiveAgents, createWindowQueries, defaultToZero, inRange, live, perStep } from './queries.ts'

const HISTORY_DAYS = 30

const bySkill = { by: ['skill'] }
const bySession = ['host', 'session_id']
const countInvocations = (...where: Matcher[]) => inRange.count(skills.invocations, { ...bySkill, where })
const queryMeanDuration = (trigger: string) =>
  inRange.mean(skills.duration, { ...bySkill, where: [matchValues('trigger', trigger)] })

const liveStats = [
  ...createAgentStats(),
  createStatPanel('Skill calls running', 'Unfinished skill calls whose session is active.', {
    query: aggregateLiveAgents('sum', skills.running, matchValues('status', 'running')),
  }),
]

const callTable = createTablePanel(
  'Running skill calls',
  'A model-triggered call lasts until the skill has loaded; a user-triggered call lasts until the turn ends.',
  {
    labels: ['host', 'project', 'session_id', 'skill', 'trigger', 'status'],
    columns: {
      Elapsed: {
        query: live.max(skills.callElapsed, [...bySession, 'project', 'skill', 'trigger', 'status']),
        unit: 's',
      },
    },
    empty: 'None running',
  },
)

const agentTable = createTablePanel('Agents', 'Live agents and what each waits on. An idle agent waits on a prompt.', {
  labels: ['host', 'project', 'session_id', 'agent_kind', 'status', 'waiting_on'],
  columns: {
    Since: {
      query: `1000 * ${live.max(agents.waitingSince, [...bySession, 'project', 'agent_kind', 'status', 'waiting_on'])}`,
      unit: 'dateTimeFromNow',
    },
    'Silent for': { query: live.max(agents.silence, bySession), unit: 's', missing: '–' },
    'Context fill': { query: live.max(agents.contextFill, bySession), unit: 'percentunit' },
  },
  sortBy: 'Silent for',
  empty: 'No agents',
})

const totals = [
  createStatPanel('Invocations', 'Skill invocations that ended.', {
    query: defaultToZero(inRange.count(skills.invocations)),
  }),
  createStatPanel(
    'Failed invocations',
    'Model-triggered loads that failed, and user-triggered invocations whose turn ended in an error.',
    {
      query: defaultToZero(inRange.count(skills.invocations, { where: [matchValues('outcome', 'failed')] })),
      thresholdColor: 'orange',
    },
  ),
  createStatPanel('Skill tokens', "Input and output from a skill's load to the turn's end.", {
    query: defaultToZero(inRange.count(skills.tokens)),
  }),
  createStatPanel('Skill cost', 'The table below shows the tokens and searches that have no price.', {
    query: inRange.count(skills.cost, { by: ['currency'] }),
    legend: '{{currency}}',
    unit: 'cost',
  }),
]

const invocationTable = createTablePanel(
  'Invocations by skill',
  'The _unknown row aggregates nonexistent skill names from the model.',
  {
    labels: ['skill'],
    columns: {
      Invocations: { query: countInvocations() },
      'By users': { query: countInvocations(matchValues('trigger', 'user')), missing: '0' },
      Failed: { query: countInvocations(matchValues('outcome', 'failed')), missing: '0', thresholdColor: 'orange' },
      'Aborted or unobserved': {
        query: countInvocations(matchValues('outcome', 'aborted', 'unobserved')),
        missing: '0',
      },
      'Mean load (model)': { query: queryMeanDuration('model'), unit: 's', missing: '–' },
      'Mean run (user)': { query: queryMeanDuration('user'), unit: 's', missing: '–' },
    },
    empty: 'No invocations',
  },
)

const costTable = createTablePanel(
  'Tokens and cost by skill',
  'Each request is attributed to the skill that its turn loaded last.',
  {
    labels: ['skill', 'currency'],
    columns: {
      'Input tokens': { query: inRange.count(skills.tokens, { ...bySkill, where: [matchValues('type', 'input')] }) },
      'Output tokens': {
        query: inRange.count(skills.tokens, { ...bySkill, where: [matchValues('type', 'output')] }),
        missing: '0',
      },
      Cost: { query: inRange.count(skills.cost, { by: ['skill', 'currency'] }), unit: 'cost' },
      'Unpriced tokens': {
        query: inRange.count(skills.unpricedTokens, bySkill),
        missing: '0',
        thresholdColor: 'orange',
      },
      'Unpriced searches': {
        query: inRange.count(skills.unpricedSearches, bySkill),
        missing: '0',
        thresholdColor: 'orange',
      },
    },
    empty: 'No tokens',
  },
)

const byVersion = { by: ['skill', 'version'] }
const turns = inRange.count(skills.turns, byVersion)
const completedTurns = inRange.count(skills.turns, { ...byVersion, where: [matchValues('outcome', 'completed')] })

const versionTable = createTablePanel(
  'Turns by skill version',
  'Turns that loaded a skill, by a digest of its instructions. The ratio is unreliable for a small number of turns.',
  {
    labels: ['skill', 'version'],
    columns: {
      Turns: { query: turns },
      Completed: { query: `${completedTurns} / ${turns}`, unit: 'percentunit', missing: '0%' },
    },
    empty: 'No turns',
  },
)

const overTime = [
  createBarChart('Invocations over time', 'Invocations that ended in each step.', {
    series: { '{{skill}}': perStep.count(skills.invocations, bySkill) },
  }),
  createBarChart('Failures over time', 'Invocations that failed in each step.', {
    series: {
      '{{skill}}': perStep.count(skills.invocations, { ...bySkill, where: [matchValues('outcome', 'failed')] }),
    },
  }),
]

const createDayWindow = (dayCount: number) => createWindow(dayCount * 24 * 60)

// Usage is queried across the fleet, so that a skill used by another team is not reported as unused.
const queryLastUse = (window: Window) =>
  createWindowQueries(window).max(skills.lastUsed, { ...bySkill, wholeFleet: true })
const queryUnusedSkills = (window: Window) =>
  `(${createWindowQueries(window).max(skills.offered, bySkill)} unless ${queryLastUse(window)} > ${window.start})`
const unused = queryUnusedSkills(RANGE)

const unusedTable = createTablePanel(
  'Offered but unused',
  `Skills that the selected hosts offered in the time range and that no host used in it. The days are the whole UTC days, of the last ${HISTORY_DAYS}, on which the skill was offered and not used.`,
  {
    labels: ['skill'],
    columns: {
      'Days offered and unused': {
        query: `count_over_time(${queryUnusedSkills(createDayWindow(1))}[${HISTORY_DAYS}d:1d]) and ${unused} or 0 * ${unused}`,
      },
      'Last use': {
        query: `1000 * ${queryLastUse(createDayWindow(HISTORY_DAYS))} and ${unused}`,
        unit: 'dateTimeFromNow',
        missing: `none seen in ${HISTORY_DAYS} days`,
      },
    },
    empty: 'All were used',
  },
)

export const skillsDashboard = createDashboard({
  name: 'skills',
  title: 'Skills',
  description: 'Running skill calls by agent, and skill failures, cost and usage.',
  from: 'now-24h',
  sections: {
    Now: [liveStats, [callTable], [agentTable]],
    'In the time range': [
      totals,
      [createFailureTable('skill', 'skill')],
      overTime,
      [invocationTable],
      [costTable],
      [versionTable, unusedTable],
    ],
  },
})
