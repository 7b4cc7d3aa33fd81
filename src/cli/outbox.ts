// Shared by `flush` and `doctor`: the OTLP destinations configured in a dsh home, the data queued for each, and the
// data that was dropped.
import { readConfig } from '../config/index.ts'
import { findEndpointExpression, listProfiles } from '../config/profiles.ts'
import { loadTrustedEnv } from '../dsh/environment.ts'
import { SIGNAL_NAMES } from '../export/otlp/options.ts'
import { type DropReason, type DropRecord, mergeDropRecords } from '../export/otlp/outbox/drop-log.ts'
import { getOutboxAddress, matchesAccount, matchesEndpoint } from '../export/otlp/outbox/file-names.ts'
import { type Outbox, type OutboxFile, sumFileBytes } from '../export/otlp/outbox/outbox.ts'
import { listDestinations, type OtlpSettings, resolveOtlpSettings } from '../export/otlp/settings.ts'
import { SIGNALS } from '../export/otlp/signals/index.ts'
import { formatCount, formatDuration, formatNumber } from '../util/format.ts'
import { replaceControlCharacters } from '../util/text.ts'
import { asRecord } from '../util/type-guards.ts'
import { UsageError } from '../util/usage-error.ts'

const DROP_CAUSES: Record<DropReason, string> = {
  refused: 'refused by the collector',
  queue_full: 'the queue was full',
  size: 'the outbox was full',
  age: "older than the outbox's retention limit",
  unreadable: 'unreadable',
}

/**
 * Returns the OTLP settings of every profile that has the plugin, or those of the environment if there is no such
 * profile. With `profileName`, returns only that profile's.
 */
export function loadOtlpSettings(home: string, warn: (line: string) => void, profileName?: string): OtlpSettings[] {
  const env = loadTrustedEnv(home)
  const profiles = listProfiles(home).filter(({ name, installed }) => installed && name === (profileName ?? name))
  if (profileName !== undefined && profiles.length === 0)
    throw new UsageError(`there is no profile "${profileName}" with the plugin in ${home}`)
  const configs = profiles.flatMap(({ name, config, expressions }) => {
    const key = findEndpointExpression(expressions, SIGNAL_NAMES)
    if (key) warn(`leaving out the profile "${name}": its ${key} is a !!js expression, which only dsh evaluates`)
    return key ? [] : [asRecord(config)]
  })
  return (profiles.length > 0 ? configs : [{}]).flatMap(
    (config) => resolveOtlpSettings(readConfig(config, env, () => {}).otlp, env, warn) ?? [],
  )
}

/** Returns one line for each destination that has queued files. */
export async function describeQueuedFiles(outbox: Outbox, settings: OtlpSettings[]): Promise<string[]> {
  const files = await outbox.listWithStats()
  const destinations = settings.flatMap(listDestinations)
  const addresses = destinations.map(getOutboxAddress)
  return Array.from(
    Map.groupBy(
      files.filter(({ isTemporary }) => !isTemporary),
      ({ destination }) => destination,
    ),
    ([id, destinationFiles]) => {
      const [{ signal, writtenAt }] = destinationFiles as [OutboxFile]
      const origin = destinations.find((destination) => {
        const address = getOutboxAddress(destination)
        return destinationFiles.some((file) => matchesEndpoint(file, address))
      })?.url.origin
      const otherCredentialCount = origin
        ? destinationFiles.filter((file) => !addresses.some((address) => matchesAccount(file, address))).length
        : 0
      const leasedCount = destinationFiles.filter((file) => outbox.isLeased(file)).length
      const details = [
        `${formatNumber(Math.ceil(sumFileBytes(destinationFiles) / 1000))} kB in ${formatCount(destinationFiles.length, 'file')}`,
        `the oldest written ${formatDuration(Math.max(Date.now() - writtenAt, 0))} ago`,
        ...(leasedCount > 0 ? [`${leasedCount} held by a running dsh`] : []),
        ...(otherCredentialCount > 0
          ? [`${otherCredentialCount} for another credential (flush --any-credential sends those)`]
          : []),
        ...(origin ? [] : [`for another URL, tenant or user (flush --redirect ${id} sends them to the current one)`]),
      ]
      return `${signal} are queued for ${origin ?? 'an endpoint that is not set in otlp.endpoint or OTEL_EXPORTER_OTLP_ENDPOINT'}: ${details.join(', ')}`
    },
  )
}

/** Returns one line for each signal and reason in `records`. */
export const describeDrops = (records: readonly DropRecord[]): string[] =>
  mergeDropRecords(records).map(({ signal, reason, count, message }) => {
    const amount = formatCount(count, reason === 'unreadable' ? 'outbox file' : SIGNALS[signal].itemName)
    const explanation = message ? ` ("${replaceControlCharacters(message)}")` : ''
    return `${signal}: ${amount} dropped since the last flush: ${DROP_CAUSES[reason]}${explanation}`
  })
