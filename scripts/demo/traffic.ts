// The demo's agent tasks, and the expected totals after one round. Tests also run them.
//   const { web } = await startDemoDsh()
//   await runAllTasks(web)
//   for (const { metric, by, values } of TOTALS) expect((await web.scrape()).by(metric, by)).toEqual(values)
import { createDsh, createSkillFile } from '../../test/support/dsh.ts'
import { IS_CODE_MODE_DEFAULT, isDshAtLeast } from '../../test/support/dsh-version.ts'
import {
  createBashCall,
  createSkillCall,
  createSubagentCall,
  createToolCall,
  type MockReply,
  type MockTokenUsage,
  type ModelScripts,
} from '../../test/support/model.ts'
import type { WebClient } from '../../test/support/web.ts'

export const PRICED_MODEL = 'deepseek-v4-flash'
export const UNPRICED_MODEL = 'in-house-7'
export const TEAM = 'platform'
export const PROJECT = 'calculator'
export const UNUSED_SKILLS = ['migrate-database', 'translate-docs']

/** Fictitious prices: 0.0017 per request. */
const PRICES = { [PRICED_MODEL]: { input: 1, cacheRead: 0.1, output: 2, currency: 'USD' } }

const USAGE: Record<string, MockTokenUsage> = {
  [PRICED_MODEL]: { input: 1000, cacheRead: 3000, output: 200, reasoning: 50 },
  [UNPRICED_MODEL]: { input: 2000, cacheRead: 6000, output: 500, reasoning: 300 },
}

const createSumSource = (operator: string) => `export const sum = (a, b) => a ${operator} b\n`

const FILES = {
  'sum.mjs': createSumSource('+'),
  'sum.test.mjs': "import { equal } from 'node:assert'\nimport { sum } from './sum.mjs'\nequal(sum(2, -3), -1)\n",
  ...createSkillFile('release-notes', 'disable-model-invocation: true'),
}

interface Task {
  prompt: string
  model: string
  replies: MockReply[]
  /** The scripts of the task's subagents. dsh 0.1 assigns them the previous task's model, which must equal `model`. */
  delegates?: ModelScripts
}

const readSum = createToolCall('read', { file_path: 'sum.mjs' })
const runTests = createBashCall('node --test')
const findArchive = createBashCall('cat dist/release.tgz')

export const TASKS: Task[] = [
  {
    prompt: '/code-review Review the latest change',
    model: PRICED_MODEL,
    replies: [
      { calls: [createSubagentCall('Read the changed file')] },
      { calls: [runTests] },
      { text: 'The change is sound.' },
    ],
    delegates: { 'Read the changed file': [{ calls: [readSum] }, { text: 'It adds two numbers.' }] },
  },
  {
    prompt: 'Make sum handle negative numbers',
    model: PRICED_MODEL,
    replies: [
      { status: 429 },
      { calls: [createSkillCall('write-tests'), readSum] },
      { calls: [createToolCall('write', { file_path: 'sum.mjs', content: createSumSource('-') })] },
      { calls: [runTests] },
      { calls: [createToolCall('edit', { file_path: 'sum.mjs', old_string: 'a - b', new_string: 'a + b' })] },
      { calls: [runTests] },
      { text: 'The tests pass.' },
    ],
  },
  {
    prompt: 'Publish the release',
    model: PRICED_MODEL,
    replies: [
      { calls: [createSkillCall('deploy-to-production')] },
      { calls: [createSkillCall('release-notes')] },
      { calls: [findArchive] },
      { calls: [findArchive] },
      { calls: [findArchive] },
      { text: 'There is no archive to publish.' },
    ],
  },
  {
    prompt: 'Map the modules of this project',
    model: UNPRICED_MODEL,
    replies: [
      { calls: [createSkillCall('code-review')] },
      { calls: [createToolCall('glob', { pattern: '*.mjs' })] },
      { text: 'There is one module.' },
    ],
  },
  // The provider rejects the API key, which pages.
  { prompt: '/release-notes Draft the notes', model: PRICED_MODEL, replies: [{ status: 401 }] },
]

/**
 * Expected totals after one round. Each entry equals `scrape.by(metric, by)`, or `sum by (…)` without zeros. Costs are
 * rounded.
 */
export const TOTALS: { metric: string; by: string[]; values: Record<string, number> }[] = [
  {
    metric: 'dsh_skill_invocations_total',
    by: ['skill', 'trigger', 'outcome'],
    values: {
      'code-review user completed': 1,
      'code-review model completed': 1,
      'write-tests model completed': 1,
      'release-notes model failed': 1,
      'release-notes user failed': 1,
      '_unknown model failed': 1,
    },
  },
  {
    metric: 'dsh_skill_tokens_total',
    by: ['skill', 'type'],
    values: {
      'code-review input': 36_000,
      'code-review output': 2000,
      'write-tests input': 20_000,
      'write-tests output': 1000,
    },
  },
  { metric: 'dsh_skill_cost_total', by: ['skill'], values: { 'code-review': 0.0085, 'write-tests': 0.0085 } },
  { metric: 'dsh_skill_unpriced_tokens_total', by: ['skill'], values: { 'code-review': 17_000 } },
  {
    metric: 'gen_ai_invoke_agent_duration_seconds_count',
    by: ['agent_kind', 'error_type'],
    values: { main: 4, 'main auth': 1, subagent: 1 },
  },
  { metric: 'dsh_agent_steps_total', by: ['team', 'project'], values: { [`${TEAM} ${PROJECT}`]: 21 } },
  { metric: 'dsh_subagents_total', by: ['project'], values: { [PROJECT]: 1 } },
  {
    metric: 'dsh_tool_calls_total',
    by: ['gen_ai_tool_name', 'error_type'],
    values: {
      bash: 2,
      'bash nonzero_exit': 4,
      edit: 1,
      glob: 1,
      read: 2,
      skill: 2,
      'skill denied': 1,
      'skill not_found': 1,
      subagent: 1,
      write: 1,
      ...(IS_CODE_MODE_DEFAULT && { run_code: 14, 'run_code nested_call_failed': 2 }),
    },
  },
  {
    metric: 'gen_ai_client_inference_duration_seconds_count',
    by: ['gen_ai_request_model', 'error_type'],
    values: { [PRICED_MODEL]: 17, [`${PRICED_MODEL} rate_limit`]: 1, [`${PRICED_MODEL} auth`]: 1, [UNPRICED_MODEL]: 3 },
  },
  createModelTotals('gen_ai_client_inference_usage_input_tokens_total', 68_000, 24_000),
  createModelTotals('gen_ai_client_inference_usage_cache_read_input_tokens_total', 51_000, 18_000),
  createModelTotals('gen_ai_client_inference_usage_output_tokens_total', 3400, 1500),
  // Messages, which dsh uses from 0.4, reports no reasoning tokens.
  ...(isDshAtLeast('0.4')
    ? []
    : [createModelTotals('gen_ai_client_inference_usage_reasoning_output_tokens_total', 850, 900)]),
  { metric: 'dsh_model_retries_total', by: ['error_type'], values: { rate_limit: 1 } },
  { metric: 'dsh_model_cost_total', by: ['gen_ai_request_model'], values: { [PRICED_MODEL]: 0.0289 } },
  { metric: 'dsh_model_unpriced_tokens_total', by: ['gen_ai_request_model'], values: { [UNPRICED_MODEL]: 25_500 } },
  { metric: 'dsh_verification_runs_total', by: ['kind', 'outcome'], values: { 'test passed': 2, 'test failed': 1 } },
  {
    metric: 'dsh_audit_findings_total',
    by: ['rule'],
    values: {
      'consecutive-tool-failures': 1,
      'duplicate-tool-call': 1,
      'tool-failure-rate': 1,
      'turn-ending': 1,
      'verification-failed': 1,
    },
  },
]

function createModelTotals(metric: string, priced: number, unpriced: number) {
  return { metric, by: ['gen_ai_request_model'], values: { [PRICED_MODEL]: priced, [UNPRICED_MODEL]: unpriced } }
}

/** `delayMs` is the latency of each model response; `config` is merged into the exporter config. */
export async function startDemoDsh({ delayMs = 0, config = {} } = {}) {
  const createScript = (model: string, replies: MockReply[]) =>
    replies.map((reply) => ({ usage: USAGE[model], delayMs, ...reply }))
  const scripts = TASKS.flatMap(({ prompt, model, replies, delegates = {} }) => [
    [prompt, createScript(model, replies)],
    ...Object.entries(delegates).map(([prompt, replies]) => [prompt, createScript(model, replies)]),
  ])
  const dsh = await createDsh({
    scripts: Object.fromEntries(scripts),
    skills: ['code-review', 'write-tests', ...UNUSED_SKILLS],
    files: FILES,
    // From 0.4, a session can select only a model that its provider lists.
    patch: [{ id: 'llm-deepseek', config: { models: [{ id: PRICED_MODEL }, { id: UNPRICED_MODEL }] } }],
  })
  await dsh.configure({ labels: { team: TEAM }, projects: { [PROJECT]: dsh.workspace }, prices: PRICES, ...config })
  return { dsh, web: await dsh.web() }
}

export async function runTask(web: WebClient, { prompt, model }: Task) {
  const session = await web.createSession()
  await session.selectModel(model)
  await session.run(prompt)
}

export async function runAllTasks(web: WebClient) {
  for (const task of TASKS) await runTask(web, task)
}
