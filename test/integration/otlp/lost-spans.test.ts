// Runs the plugin on a fake dsh, and checks that the collector finally has each span once.
import { readdirSync, renameSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { getOutboxDirectory } from '../../../src/export/otlp/outbox/directory.ts'
import { createTempDirectory } from '../../support/cleanup.ts'
import { startCollector } from '../../support/collector.ts'
import { buildCli } from '../../support/package.ts'
import { runProcess } from '../../support/process.ts'
import { startInstance } from '../../unit/plugin/fake-host.ts'
import { createSessionBuilder } from '../../unit/session-builder.ts'
import { addReplyTurn, writeBuilderLog } from '../../unit/traces/session-tree.ts'

const listSessionIds = (collector) =>
  collector
    .spans()
    .map(({ attributes }) => attributes['session.id'])
    .sort()

/** Runs a turn of two spans that has ended by now, in a period that contains it. */
function runTurn(host, home, id) {
  const builder = createSessionBuilder(4, { id, createdAt: Date.now() - 1000 })
  builder.time = builder.header.createdAt
  host.emitEvents(addReplyTurn(builder))
  writeBuilderLog(home, builder)
}

test('a config reload lets a slow collector acknowledge its batch', async () => {
  const [collector, home] = [await startCollector(), createTempDirectory('home')]
  await collector.setBehavior({ delayMs: 600 })
  const config = { otlp: { endpoint: collector.url, metrics: false, shutdownTimeoutMs: 200 } }
  const host = await startInstance(config, {}, home)
  runTurn(host, home, 'first')
  await host.reloadConfig(config)
  await expect.poll(() => readdirSync(getOutboxDirectory(home))).toHaveLength(1)
  await expect.poll(() => readdirSync(getOutboxDirectory(home))).toEqual([])
  expect([listSessionIds(collector), host.warnings]).toEqual([['first', 'first'], []])
})

test.each(['refused from the outbox', 'expired while the export was off', 'unsent without an outbox'])(
  'backfill sends only the spans that were %s',
  async (cause) => {
    const [collector, home] = [await startCollector(), createTempDirectory('home')]
    const otlp = { endpoint: collector.url, metrics: false, outbox: cause !== 'unsent without an outbox' }
    const runCommand = async (name) =>
      runProcess(process.execPath, [await buildCli(), name], { env: { DSH_HOME: home, ...collector.env() } })
    async function runJob(id, config, behavior) {
      await collector.setBehavior(behavior)
      const host = await startInstance(config, {}, home)
      runTurn(host, home, id)
      await host.stop()
    }
    await runJob('delivered', { otlp }, 'accept')
    await runJob('lost', { otlp }, 401)
    const directory = getOutboxDirectory(home)
    if (cause === 'refused from the outbox') {
      await collector.setBehavior(400)
      await runCommand('flush')
    } else if (otlp.outbox) {
      const [name] = readdirSync(directory)
      utimesSync(join(directory, name), 1, 1)
      renameSync(join(directory, name), join(directory, name.replace(/^\d+/, '1000')))
      const host = await startInstance({}, {}, home)
      host.emitEvents(addReplyTurn(createSessionBuilder()))
      await expect.poll(() => readdirSync(directory)).toEqual([])
    }
    await collector.setBehavior({ delayMs: 300 })
    const results = await Promise.all([runCommand('backfill'), runCommand('backfill')])
    expect(results).toMatchObject([{ code: 0 }, { code: 0 }])
    expect(listSessionIds(collector)).toEqual(['delivered', 'delivered', 'lost', 'lost'])
  },
)
