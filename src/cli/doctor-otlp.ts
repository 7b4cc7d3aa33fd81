// `doctor` checks of the OTLP export: whether the collector accepts each signal, and what is queued or was dropped.
import { accessSync, constants } from 'node:fs'
import type { Destination } from '../export/otlp/destination.ts'
import { ExportDiagnostics } from '../export/otlp/diagnostics.ts'
import type { OtlpProtocol } from '../export/otlp/options.ts'
import { Outbox } from '../export/otlp/outbox/outbox.ts'
import { probeCollector } from '../export/otlp/probe.ts'
import { findExistingAncestor } from '../util/files.ts'
import { VERSION } from '../util/version.ts'
import { createFaultResult, createNoteResult, createOkResult, type DoctorResult } from './doctor-results.ts'
import { describeDrops, describeQueuedFiles, loadOtlpSettings } from './outbox.ts'

const OTHER_HTTP_PROTOCOL: Partial<Record<OtlpProtocol, OtlpProtocol>> = {
  'http/json': 'http/protobuf',
  'http/protobuf': 'http/json',
}

export async function checkCollector(destination: Destination, maxTimeoutMs: number): Promise<DoctorResult> {
  const { signal, url, protocol, timeoutMs } = destination
  const probe = (probedProtocol: OtlpProtocol) =>
    probeCollector({ ...destination, protocol: probedProtocol, timeoutMs: Math.min(timeoutMs, maxTimeoutMs) }, VERSION)
  const failure = await probe(protocol)
  if (!failure) return createOkResult(`${signal}: the collector at ${url.origin} accepts ${protocol}`)
  // The probe contains no data, so a refusal may be about its encoding. The HTTP protocols share a URL.
  const otherProtocol = OTHER_HTTP_PROTOCOL[protocol]
  if (
    otherProtocol &&
    ['rejected', 'notFound', 'serverError'].includes(failure.kind) &&
    !(await probe(otherProtocol))
  ) {
    return createFaultResult(
      `${signal}: the collector at ${url.origin} ${failure.message} to ${protocol}, but accepts ${otherProtocol}; set otlp.protocol or OTEL_EXPORTER_OTLP_PROTOCOL to ${otherProtocol}`,
    )
  }
  return createFaultResult(`${signal}: ${failure.describe(destination)}`)
}

/** Read-only. Returns an empty array if no profile uses the outbox and it is empty. */
export async function checkOutbox(home: string): Promise<DoctorResult[]> {
  const errors: DoctorResult[] = []
  const outbox = new Outbox(
    home,
    new ExportDiagnostics({ count() {}, warn: (line) => errors.push(createFaultResult(line)) }),
  )
  // Config errors are reported in each profile's own section.
  const settings = loadOtlpSettings(home, () => {})
  const isUsed = settings.some(({ outboxHome }) => outboxHome)
  if (isUsed)
    await outbox.runExclusive(async () => accessSync(await findExistingAncestor(outbox.directory), constants.W_OK))
  const queuedLines = await describeQueuedFiles(outbox, settings)
  const dropLines = describeDrops((await outbox.runExclusive(async () => outbox.dropLog.read())) ?? [])
  const advice = 'the next dsh that exports to that endpoint delivers them, as does `dsh-exporter flush`'
  const notes = [...(queuedLines.length > 0 ? [...queuedLines, advice] : []), ...dropLines].map(createNoteResult)
  const isEmpty = isUsed && errors.length === 0 && queuedLines.length === 0
  return [...(isEmpty ? [createOkResult('no data is queued')] : errors), ...notes]
}
