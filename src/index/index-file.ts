// The index's file in the cache directory. One command uses it at a time. A checksum, seeded with the build,
// validates it as a whole, so it needs no journal: an interrupted write, corruption and an upgrade all cause a rebuild.

import { chmodSync, closeSync, mkdirSync, openSync, readFileSync, readSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { DatabaseSync } from 'node:sqlite'
import { crc32 } from 'node:zlib'
import { acquireLock } from './lock.ts'
import { openDatabase } from './sql.ts'

/** After this time, the command builds a private index instead of waiting for another command. */
const LOCK_TIMEOUT_MS = 10_000
const READ_BUFFER_BYTES = 256 * 1024
/** The cache files of version 0.2, which contain titles and paths. */
const OBSOLETE_FILE_NAMES = ['usage', 'usage-report', 'sessions', 'skills']

export const getCacheDirectory = (home: string) => join(home, 'cache', 'dsh-exporter')

function computeChecksum(path: string, seed: number): string {
  const buffer = Buffer.allocUnsafe(READ_BUFFER_BYTES)
  const descriptor = openSync(path, 'r')
  try {
    let checksum = seed
    for (let length = readSync(descriptor, buffer); length > 0; length = readSync(descriptor, buffer))
      checksum = crc32(buffer.subarray(0, length), checksum)
    return `${checksum}\n`
  } finally {
    closeSync(descriptor)
  }
}

function hasValidChecksum(path: string, seed: number): boolean {
  try {
    return readFileSync(`${path}.crc32`, 'utf8') === computeChecksum(path, seed)
  } catch {
    return false
  }
}

/**
 * Calls `useDatabase` with the index file, which is empty unless it was written with the same `seed`. Changes are saved
 * only if it resolves. Rejects if the file cannot be locked or written.
 */
export async function withIndexFile<Result>(
  home: string,
  seed: number,
  useDatabase: (database: DatabaseSync) => Promise<Result>,
): Promise<Result> {
  const directory = getCacheDirectory(home)
  const path = join(directory, 'index.sqlite')
  mkdirSync(directory, { recursive: true, mode: 0o700 })
  using _lock = await acquireLock(join(directory, 'index.lock'), LOCK_TIMEOUT_MS)
  if (!hasValidChecksum(path, seed))
    for (const name of ['index.sqlite', ...OBSOLETE_FILE_NAMES]) rmSync(join(directory, name), { force: true })

  using database = openDatabase(path)
  chmodSync(path, 0o600)
  // `secure_delete` overwrites the title and the paths of a deleted session.
  database.exec('PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; BEGIN')
  const result = await useDatabase(database)
  database.exec('COMMIT')
  if (database.prepare('SELECT total_changes() AS count').get()?.count)
    writeFileSync(`${path}.crc32`, computeChecksum(path, seed), { mode: 0o600 })
  return result
}
