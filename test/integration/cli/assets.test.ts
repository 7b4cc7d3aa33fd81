import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT } from '../../../scripts/toolchain/cache.js'
import { assertSucceeded } from '../../support/process.ts'
import { runPromtool } from '../../support/prometheus.ts'
import { createTempDirectory, writeTestFile } from '../../unit/store/files.ts'
import { createQueryCase, ENGINES } from '../monitoring/engines.ts'
import { createInstanceSeries } from '../monitoring/instances.ts'
import { buildOrderedGroups, parseRules } from '../monitoring/rule-file.ts'
import { runCli } from './run-cli.ts'

function readAssets(root) {
  const paths = ['dashboards', 'alerts', 'examples', 'docs']
    .flatMap((directory) => readdirSync(join(root, directory), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
  return Object.fromEntries(paths.map((path) => [relative(root, path), readFileSync(path, 'latin1')]))
}

it('writes every asset, restores a missing file, and overwrites a modified file only with --force', async () => {
  const home = createTempDirectory()
  const outputDirectory = join(home, 'new/directory')
  const packagedAssets = readAssets(ROOT)
  expect(await runCli(home, 'assets', 'new/directory')).toMatchObject({ code: 0, stderr: '' })
  expect(readAssets(outputDirectory)).toEqual(packagedAssets)

  const [changed, removed] = Object.keys(packagedAssets)
  writeFileSync(join(outputDirectory, changed), 'mine')
  rmSync(join(outputDirectory, removed))
  expect(await runCli(home, 'assets', outputDirectory)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/1 written, \d+ up to date, 1 kept/),
    stderr: expect.stringContaining(`kept ${join(outputDirectory, changed)}`),
  })
  expect(readAssets(outputDirectory)).toEqual({ ...packagedAssets, [changed]: 'mine' })

  expect(await runCli(home, 'assets', outputDirectory, '--force')).toMatchObject({ code: 0, stderr: '' })
  expect(readAssets(outputDirectory)).toEqual(packagedAssets)
})

it('writes the runbook that each alert links to', async () => {
  const home = createTempDirectory()
  await runCli(home, 'assets', '.')
  const readAsset = (path) => readFileSync(join(home, path), 'utf8')
  const runbooks = [...readAsset('alerts/dsh.rules.yml').matchAll(/runbook_url: (\S+)#(\w+)/g)]
  expect(runbooks).not.toEqual([])
  for (const [, page, anchor] of runbooks) expect(readAsset(page).toLowerCase()).toContain(`### ${anchor}\n`)
})

it('applies --runbook-url and --label to the rules idempotently', async () => {
  const home = createTempDirectory()
  const args = [
    'assets',
    '.',
    '--runbook-url',
    'https://wiki.example/on call?p={{$&}}#top',
    '--label',
    'env,team',
    '--label=region',
  ]
  expect(await runCli(home, ...args)).toMatchObject({ code: 0, stderr: '' })
  const file = join(home, 'alerts/dsh.rules.yml')
  const rules = parseRules(readFileSync(file, 'utf8'))
  for (const { alert, annotations } of rules.filter(({ alert }) => alert))
    expect(annotations.runbook_url).toBe(`https://wiki.example/on%20call?p=%7B%7B$&%7D%7D#${alert.toLowerCase()}`)

  const series = createInstanceSeries(
    { targetLabels: { env: 'prod', noise: 'x' } },
    ['dsh_exporter_config_errors', {}, 2],
    ['dsh_model_cost_total', {}, 3],
  )
  const expectedLabels = { host: 'box', role: 'server', team: 'red', env: 'prod' }
  const expectedValues = { 'dsh:config_errors:live': 2, 'dsh:cost:increase1h': 3 }
  await ENGINES[0].check(series, {
    groups: buildOrderedGroups(Object.keys(expectedValues), readFileSync(file, 'utf8')),
    queries: Object.entries(expectedValues).map(([name, value]) =>
      createQueryCase(`0 + ${name}`, 5, [[expectedLabels, value]]),
    ),
  })
  assertSucceeded(await runPromtool(['check', 'rules', file]))
  expect((await runCli(home, ...args)).stdout).toMatch(/ 0 written/)
})

it('applies --grafana-url, --trace-url and --label to the links of a firing alert', async () => {
  const home = createTempDirectory()
  const urlArgs = ['--grafana-url', "https://ops.example/it's/$&/", '--trace-url', 'https://traces.example/#/TRACE_ID']
  expect(await runCli(home, 'assets', '.', ...urlArgs, '--label', 'env')).toMatchObject({ code: 0, stderr: '' })
  const groups = buildOrderedGroups(['DshSkillFailing'], readFileSync(join(home, 'alerts/dsh.rules.yml'), 'utf8'))
  const createFailureMetric = (trace_id, time) => [
    'dsh_last_failure_timestamp_seconds',
    { kind: 'skill', skill: 'review', error_type: 'denied', session_id: 's', trace_id },
    time,
  ]
  const series = [
    ...createInstanceSeries({ targetLabels: { env: 'prod' } }, createFailureMetric('a1', 1), [
      'dsh_skill_invocations_total',
      { skill: 'review', outcome: 'failed' },
      (minute) => Number(minute > 2),
    ]),
    ...createInstanceSeries({ id: 'm2', targetLabels: { env: 'test' } }, createFailureMetric('b2', 2)),
  ]
  const exp_labels = { host: 'box', role: 'server', team: 'red', env: 'prod', skill: 'review', severity: 'warning' }
  const exp_annotations = {
    ...groups.at(-1).rules[0].annotations,
    summary: 'Skill review is failing on box: 1 in 15 minutes',
    cause: 'denied in session s on box',
    trace_url: 'https://traces.example/#/a1',
    dashboard_url: 'https://ops.example/it%27s/$&/d/dsh-skills?from=now-6h&to=now&var-host=box&var-team=red',
  }
  await ENGINES[0].check(series, {
    groups,
    alerts: [{ eval_time: '5m', alertname: 'DshSkillFailing', exp_alerts: [{ exp_labels, exp_annotations }] }],
  })
})

it.each([
  ['--trace-url', 'https://traces.example/', 'must contain TRACE_ID'],
  ['--runbook-url', 'wiki/runbooks', 'must be an http or https URL'],
  ['--label', 'a-b', '"a-b" is not a label name'],
  ['--label', 'project', '"project" is a label of the metrics themselves'],
])('rejects %s %s and writes nothing', async (option, value, message) => {
  const home = createTempDirectory()
  expect(await runCli(home, 'assets', 'out', option, value)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  })
  expect(readdirSync(home)).not.toContain('out')
})

it('reports an error when the output directory is a file', async () => {
  const home = createTempDirectory()
  const stderr = expect.stringMatching(/not a directory.*taken/)
  expect(await runCli(home, 'assets', writeTestFile(join(home, 'taken'), ''))).toMatchObject({ code: 2, stderr })
})
