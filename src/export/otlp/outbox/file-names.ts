// An outbox file name encodes the destination and the lease. A process claims a file by renaming it, which is atomic,
// so a killed process leaves no stale lock.
import { hash, randomBytes } from 'node:crypto'
import { readlinkSync } from 'node:fs'
import { hostname } from 'node:os'
import { isProcessRunning } from '../../../util/process.ts'
import { type Destination, getDestinationId, getEndpointId, hasAccountIdentifier } from '../destination.ts'
import { type OtlpSignal, SIGNAL_NAMES } from '../options.ts'
import { getCredentialSubject } from './credential-subject.ts'

export const LEASE_MS = 20_000

export interface OutboxFileName {
  /** Starts with a timestamp, so that names sort by age. */
  id: string
  signal: OtlpSignal
  destination: string
  /** The destination without its Basic authentication user. Undefined if that equals `destination`. */
  endpoint?: string
  /** A request with some of this data was sent and received no response, so the collector may have stored it. */
  isUnacknowledged?: boolean
  /**
   * Hash of the credential. One URL may serve many accounts, so the file is exported only with a matching credential.
   */
  credential?: string
  /** Hash of the owner that the credential names, if any. A renewed credential of the same owner also matches. */
  subjectHash?: string
  lease?: { machine: string; pid: number; expiresAt: number }
  /** The file is being written, or its write was interrupted. */
  isTemporary?: boolean
}

const FILE_NAME_PATTERN =
  /^(\d+-[0-9a-z]+)(?:_e([0-9a-f]+))?(_u)?\.([a-z]+)-(\w+)(?:-(\w+)(?:-(\w+))?)?(?:\.(\w+)-([1-9]\d*)-(\d+))?\.(json|tmp)$/

export function parseFileName(text: string): OutboxFileName | undefined {
  const [
    ,
    id,
    endpoint,
    unacknowledged,
    signalName,
    destination,
    credential,
    subjectHash,
    machine,
    pid,
    expiresAt,
    extension,
  ] = FILE_NAME_PATTERN.exec(text) ?? []
  const signal = SIGNAL_NAMES.find((name) => name === signalName)
  if (!id || !signal || !destination) return undefined
  const lease = machine ? { machine, pid: Number(pid), expiresAt: Number(expiresAt) } : undefined
  return {
    id,
    signal,
    destination,
    endpoint,
    isUnacknowledged: unacknowledged !== undefined,
    credential,
    subjectHash,
    lease,
    isTemporary: extension === 'tmp',
  }
}

export function formatFileName({
  id,
  signal,
  destination,
  endpoint,
  isUnacknowledged,
  credential,
  subjectHash,
  lease,
  isTemporary,
}: OutboxFileName): string {
  const leaseSuffix = lease ? `.${lease.machine}-${lease.pid}-${lease.expiresAt}` : ''
  const address = [signal, destination, credential, credential && subjectHash].filter(Boolean).join('-')
  const tags = `${endpoint ? `_e${endpoint}` : ''}${isUnacknowledged ? '_u' : ''}`
  return `${id}${tags}.${address}${leaseSuffix}.${isTemporary ? 'tmp' : 'json'}`
}

export type OutboxAddress = Pick<OutboxFileName, 'signal' | 'destination' | 'endpoint' | 'credential' | 'subjectHash'>

export function getOutboxAddress(destination: Destination): OutboxAddress {
  const [id, endpointId] = [getDestinationId(destination), getEndpointId(destination)]
  const address = { signal: destination.signal, destination: id, endpoint: endpointId === id ? undefined : endpointId }
  if (hasAccountIdentifier(destination)) return address
  const credential = hashCredential(destination, (secret) => secret)
  const subjectHash = hashCredential(destination, getCredentialSubject)
  return {
    ...address,
    credential,
    subjectHash: subjectHash === credential ? undefined : subjectHash,
  }
}

/** Returns 16 bits of a hash: enough to distinguish a user's accounts, and too few to reveal a credential. */
function hashCredential({ headers, url, tls }: Destination, mapSecret: (secret: string) => string): string | undefined {
  const pairs = Object.entries(headers).map(([name, value]) => [name, mapSecret(value)])
  const parts = [...pairs.sort(), url.search, tls.cert && mapSecret(tls.cert)].filter(Boolean)
  return parts.length > 0 ? hash('sha256', JSON.stringify(parts)).slice(0, 4) : undefined
}

/** Whether the file `name` was written for the account of `address`. Having no credential is an account of its own. */
export const matchesAccount = (name: OutboxFileName, address: OutboxAddress): boolean =>
  name.destination === address.destination &&
  (name.credential === address.credential ||
    (name.subjectHash !== undefined && name.subjectHash === address.subjectHash))

/** Whether the file `name` was written for the URL and tenant of `address`, with any credential. */
export const matchesEndpoint = (name: OutboxFileName, address: OutboxAddress): boolean =>
  name.destination === address.destination ||
  (name.endpoint ?? name.destination) === (address.endpoint ?? address.destination)

export const createFileId = () => `${Date.now()}-${randomBytes(6).toString('hex')}`

export const withOwnLease = (name: OutboxFileName): OutboxFileName => ({
  ...name,
  lease: { machine: getMachineId(), pid: process.pid, expiresAt: Date.now() + LEASE_MS },
})

/** Checks whether a file's lease is active. The owner renews a lease every few seconds by renaming the file. */
export class LeaseChecker {
  readonly #overdueSince = new Map<string, number>()

  isLeased({ lease }: OutboxFileName): boolean {
    if (!lease) return false
    const { machine, pid, expiresAt } = lease
    if (machine !== getMachineId()) return expiresAt > Date.now()
    if (!isProcessRunning(pid)) return false
    if (expiresAt > Date.now()) return true
    // Either the pid has been reused, or the machine has just resumed from sleep and the owner is about to renew.
    const key = `${pid}-${expiresAt}`
    const since = this.#overdueSince.get(key) ?? performance.now()
    this.#overdueSince.set(key, since)
    return performance.now() - since < LEASE_MS / 2
  }
}

let cachedMachineId: string | undefined

/** Identifies the host and pid namespace. Containers may share a dsh home and a host name, but not their pids. */
function getMachineId(): string {
  cachedMachineId ??= hash('sha256', hostname() + getPidNamespace()).slice(0, 8)
  return cachedMachineId
}

function getPidNamespace(): string {
  try {
    return readlinkSync('/proc/self/ns/pid')
  } catch {
    return ''
  }
}
