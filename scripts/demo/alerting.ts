// Starts Prometheus and Alertmanager with the bundled rules and routes, and a webhook receiver on loopback.
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { startAlertmanager, startWebhook } from '../../test/support/alertmanager.ts'
import { startPrometheus } from '../../test/support/prometheus.ts'
import { ROOT } from '../toolchain/cache.js'

const BUNDLED_WEBHOOK_URL = 'http://127.0.0.1:5001'

const getAlertFilePath = (name: string) => join(ROOT, 'alerts', name)

export async function startAlerting(metricsUrl: string, authToken: string) {
  const webhook = await startWebhook()
  const config = (await readFile(getAlertFilePath('alertmanager.yml'), 'utf8')).replaceAll(
    BUNDLED_WEBHOOK_URL,
    webhook.url,
  )
  const alertmanager = await startAlertmanager(config, {
    'dsh.tmpl': await readFile(getAlertFilePath('dsh.tmpl'), 'utf8'),
  })
  const prometheus = await startPrometheus({
    targets: [metricsUrl],
    job: { authorization: { credentials: authToken } },
    ruleFiles: [getAlertFilePath('dsh.rules.yml')],
    alertmanager: alertmanager.url,
    interval: '2s',
  })
  return { prometheus, alertmanager, deliveries: webhook.deliveries }
}
