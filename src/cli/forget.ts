// `dsh-exporter forget`: removes what is retained about the sessions whose logs have been deleted.
import { rmSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { listAnnotationFiles } from '../annotations/paths.ts'
import { resolveDshHome } from '../dsh/store/home.ts'
import { createLogSource } from '../dsh/store/sessions.ts'
import { getCacheDirectory } from '../index/index-file.ts'
import { getUsageHistoryPath } from '../index/usage-history.ts'
import { print } from './output.ts'

export const usage = `Usage: dsh-exporter forget

Remove the usage and the annotations of every session whose log has been deleted.
Reports and budgets then no longer count those sessions. This cannot be undone.`

export async function run(args: string[]): Promise<number> {
  parseArgs({ args })
  const home = resolveDshHome(process.env)
  const source = createLogSource(home)
  const existingIds = new Set(Array.from(source.sessions(), ({ info }) => info.id))
  const [unreadableLog] = source.unreadable
  if (unreadableLog) throw new Error(`cannot determine which sessions are deleted: ${unreadableLog.reason}`)
  // The next report saves the usage of the existing sessions again.
  const paths = [getUsageHistoryPath(home), ...listAnnotationFiles(home, existingIds).values(), getCacheDirectory(home)]
  for (const path of paths) rmSync(path, { force: true, recursive: true })
  await print(`Removed the usage and the annotations of the deleted sessions from ${home}.`)
  return 0
}
