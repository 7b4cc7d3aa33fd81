// Pushes from a host with a wrong clock to real stores, and reads the dashboards' query.
import { expect, onTestFinished, test, vi } from 'vitest'
import { buildCountQuery, createWindow } from '../../../monitoring/promql/index.ts'
import { models } from '../../../src/signals/metrics/catalog.ts'
import { startStore } from '../../support/stores.ts'
import { startInstance } from '../../unit/plugin/fake-host.ts'
import { createSessionBuilder } from '../../unit/session-builder.ts'
import { addReplyTurn } from '../../unit/traces/session-tree.ts'

test.each(['Prometheus 3', 'VictoriaMetrics'])(
  '%s counts jobs whose clocks are wrong at the current time',
  async (name) => {
    const store = await startStore(name)
    onTestFinished(() => void vi.useRealTimers())
    for (const skewMinutes of [0, 11, 1440, -180]) {
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + skewMinutes * 60_000, shouldAdvanceTime: true })
      const host = await startInstance({ role: 'job', otlp: { metricsEndpoint: store.endpoint } })
      host.emitEvents(addReplyTurn(createSessionBuilder()))
      await host.stop()
      vi.useRealTimers()
      expect(host.warnings).toEqual([])
    }
    await expect.poll(() => store.value(buildCountQuery(models.inputTokens, { window: createWindow(2) }))).toBe(400)
    expect(
      await store.value('max(abs(last_over_time(dsh_exporter_heartbeat_timestamp_seconds[2m]) - time()))'),
    ).toBeLessThan(120)
  },
)
