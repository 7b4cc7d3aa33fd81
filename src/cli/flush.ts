// `dsh-exporter flush`: exports the data queued in the outbox, for machines where dsh will not run again.
import { parseArgs } from 'node:util'
import { resolveDshHome } from '../dsh/store/home.ts'
import type { Destination } from '../export/otlp/destination.ts'
import { ExportDiagnostics } from '../export/otlp/diagnostics.ts'
import {
  getOutboxAddress,
  matchesAccount,
  matchesEndpoint,
  type OutboxFileName,
} from '../export/otlp/outbox/file-names.ts'
import { flushOutbox } from '../export/otlp/outbox/flush.ts'
import { Outbox } from '../export/otlp/outbox/outbox.ts'
import { listDestinations } from '../export/otlp/settings.ts'
import { formatCount } from '../util/format.ts'
import { UsageError } from '../util/usage-error.ts'
import { VERSION } from '../util/version.ts'
import { describeDrops, describeQueuedFiles, loadOtlpSettings } from './outbox.ts'
import { print, warn } from './output.ts'

export const usage = `Usage: dsh-exporter flush [OPTIONS]

Delivers the spans and totals queued in the outbox, each to the collector that it
was meant for, and reports what was dropped since the last flush. Run it with the
variables that dsh had, so that it has the credential.

Options:
  --timeout SECONDS  How long to retry (default: 30). 90s and 2m work too
  --any-credential   Also send what was to go to the same collector with another
                     credential or none, as after a key was added or rotated
  --redirect ID      Also send what was to go to another URL or tenant. flush and
                     doctor print its ID. Repeat the option for each ID
  --profile NAME     Send only to the collector and credential of this profile

Exits with 1 if something is left or was dropped, or if the outbox cannot be written.`

const OPTIONS = {
  timeout: { type: 'string', default: '30' },
  'any-credential': { type: 'boolean' },
  redirect: { type: 'string', multiple: true },
  profile: { type: 'string' },
} as const
const MAX_TIMEOUT_MS = 86_400_000

export async function run(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: OPTIONS })
  const timeoutMs = parseTimeout(values.timeout)
  const home = resolveDshHome(process.env)
  let deliveredCount = 0
  const diagnostics = new ExportDiagnostics({ count() {}, warn })
  const outbox = new Outbox(home, diagnostics)
  const settings = loadOtlpSettings(home, diagnostics.warnOnce)
  const destinations = loadOtlpSettings(home, diagnostics.warnOnce, values.profile).flatMap(listDestinations)
  const configuredAddresses = settings.flatMap(listDestinations).map(getOutboxAddress)
  const addresses = new Map(destinations.map((destination) => [destination, getOutboxAddress(destination)]))

  /** A file is adopted only if no profile owns it, and the options select exactly one account for it. */
  function adoptsFile(destination: Destination, name: OutboxFileName): boolean {
    if (configuredAddresses.some((address) => matchesAccount(name, address))) return false
    const candidates = [...addresses].filter(([, address]) =>
      values.redirect?.includes(name.destination)
        ? address.signal === name.signal
        : values['any-credential'] && matchesEndpoint(name, address),
    )
    const accounts = new Set(candidates.map(([, address]) => `${address.destination}-${address.credential}`))
    if (accounts.size > 1) diagnostics.warnOnce('the profiles export to different accounts; choose one with --profile')
    return accounts.size === 1 && candidates.some(([candidate]) => candidate === destination)
  }

  const options = { outbox, diagnostics, version: VERSION, adoptsFile, onDelivered: () => deliveredCount++ }
  await flushOutbox(destinations, options, timeoutMs)
  // If the outbox is not writable, an empty outbox does not prove that all data was delivered.
  if (settings.some(({ outboxHome }) => outboxHome)) await outbox.probeWriteAccess()

  const queuedLines = await describeQueuedFiles(outbox, settings)
  const loggedDrops = await outbox.runExclusive(async () => outbox.dropLog.take())
  const dropLines = describeDrops([...(loggedDrops ?? []), ...diagnostics.takeDrops()])
  for (const line of [...queuedLines, ...dropLines]) warn(line)
  const isEmpty = queuedLines.length === 0 && !outbox.hasFailed
  const state = isEmpty ? 'is empty' : queuedLines.length > 0 ? 'is not empty' : 'cannot be used'
  await print(
    `Delivered ${formatCount(deliveredCount, 'file')}; the outbox ${state}${dropLines.length > 0 ? '; some data was dropped' : ''}.`,
  )
  return isEmpty && dropLines.length === 0 ? 0 : 1
}

function parseTimeout(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([sm]?)$/.exec(text.trim()) ?? []
  const timeoutMs = Number(amount) * (unit === 'm' ? 60_000 : 1000)
  if (timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS) return timeoutMs
  throw new UsageError(`--timeout must be a number of seconds, above 0 and at most a day, not "${text}"`)
}
