// `npm run demo`: runs dsh with the packed plugin and a mock model, monitored by Prometheus and Alertmanager.
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { WebhookDelivery } from '../../test/support/alertmanager.ts'
import { runCleanups } from '../../test/support/cleanup.ts'
import { waitFor } from '../../test/support/wait.ts'
import { startAlerting } from './alerting.ts'
import { renderReports } from './reports.ts'
import { renderTotals } from './totals.ts'
import { runTask, startDemoDsh, TASKS } from './traffic.ts'

const MODEL_DELAY_MS = 150
const ROUND_INTERVAL_MS = 60_000
/** Ctrl-C signals the whole process group, so a child process can fail before this process receives the signal. */
const SIGNAL_DELAY_MS = 200

async function runDemo() {
  console.log('Packing the plugin and starting dsh, Prometheus and Alertmanager…')
  // Without a token, the skill state route requires dsh's sign-in cookie.
  const authToken = randomBytes(12).toString('hex')
  const { dsh, web } = await startDemoDsh({ delayMs: MODEL_DELAY_MS, config: { authToken } })
  const { prometheus, alertmanager, deliveries } = await startAlerting(web.metricsUrl, authToken)
  console.log(`
  dsh           ${web.entryUrl}
  Metrics       ${web.metricsUrl}?token=${authToken}
  Status        ${web.url}/api/status?token=${authToken}
  Skill calls   ${web.url}/api/plugins/skill-monitor/state?token=${authToken}
  Prometheus    ${prometheus.url}
  Alertmanager  ${alertmanager.url}/api/v2/alerts

The model is scripted: in the last task it rejects the API key, which pages. Ctrl-C stops everything.`)

  async function runRounds() {
    for (let round = 1; ; round++) {
      console.log(`\nRound ${round}`)
      for (const task of TASKS) {
        console.log(`  > ${task.prompt}`)
        await runTask(web, task)
      }
      console.log(`\nTotals in Prometheus\n${await renderTotals(prometheus)}`)
      if (round === 1) console.log(`\n${await renderReports(dsh, web.url)}`)
      await sleep(ROUND_INTERVAL_MS)
    }
  }

  await Promise.all([runRounds(), printAlerts(deliveries)])
}

async function printAlerts(deliveries: WebhookDelivery[]) {
  for (;;) {
    const { body } = await waitFor('an alert', () => deliveries.shift(), Number.POSITIVE_INFINITY)
    for (const { status, labels, annotations } of body.alerts) {
      console.log(`\nAlert to "${body.receiver}": ${labels.alertname} is ${status}. ${annotations.summary}`)
    }
  }
}

const interrupted = new Promise<void>((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve())
})
const demoError = runDemo().catch((error: Error) => sleep(SIGNAL_DELAY_MS, error))
const error = await Promise.race([interrupted, demoError])
if (error) console.error(error.message)
await runCleanups()
console.log('\nStopped.')
process.exit(error ? 1 : 0)
