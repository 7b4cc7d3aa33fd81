// Enforces the outbox's age limit in a process that does not use the outbox, for example after the export was disabled.
import { readdir } from 'node:fs/promises'
import { getOutboxDirectory, MAX_UNATTEMPTED_AGE_MS } from './directory.ts'

/** Loads the export code only if a file has expired. Never rejects. */
export async function pruneUnusedOutbox(home: string, warn: (line: string) => void): Promise<void> {
  try {
    // A file's name starts with its creation time.
    const names = await readdir(getOutboxDirectory(home))
    if (!names.some((name) => Date.now() - Number.parseInt(name, 10) > MAX_UNATTEMPTED_AGE_MS)) return
    const [{ Outbox }, { ExportDiagnostics }] = await Promise.all([import('./outbox.ts'), import('../diagnostics.ts')])
    const diagnostics = new ExportDiagnostics({ count() {}, warn })
    const outbox = new Outbox(home, diagnostics)
    await outbox.prune([])
    outbox.dropLog.append(diagnostics.takeDrops())
  } catch {
    // Most homes have no outbox. `prune` reports its own errors.
  }
}
