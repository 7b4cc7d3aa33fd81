import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { createDsh } from '../support/dsh.ts'
import { createBashCall, createSubagentCall } from '../support/model.ts'

test('a session that is deleted before any report still exceeds the budget', async () => {
  const dsh = await createDsh({
    config: {
      prices: {
        'deepseek-flash': { input: 1, output: 1, currency: 'USD' },
        'deepseek-v4-flash': { input: 1, output: 1, currency: 'USD' },
      },
    },
    scripts: {
      'sort the reports': [
        { calls: [createSubagentCall('read the left')], usage: { input: 100_000, output: 1 } },
        { text: 'Sorted.', usage: { input: 20_000, output: 1 } },
      ],
      'read the left': [
        { calls: [createBashCall('true')], usage: { input: 300_000, output: 1 } },
        { text: 'Left.', usage: { input: 4000, output: 1 } },
      ],
    },
  })
  await dsh.headless('sort the reports')
  const runUsage = async () => {
    const { code, stdout } = await dsh.runCli([
      'usage',
      '--by',
      'session,purpose',
      '--budget',
      '0.4',
      '--format',
      'json',
    ])
    return { code, rows: JSON.parse(stdout).rows.map(({ output, title, ...row }) => row) }
  }
  const intactResult = await runUsage()
  expect(intactResult.code).toBe(1)
  for (const path of ['sessions', 'dsh-exporter/usage', 'cache/dsh-exporter'])
    rmSync(join(dsh.home, path), { recursive: true })
  expect(await runUsage()).toEqual(intactResult)
})
