import { createRequire } from 'node:module'
import type * as OutputAnalysis from './output/index.ts'

let outputAnalysis: typeof OutputAnalysis | undefined

export const loadOutputAnalysis = (): typeof OutputAnalysis =>
  (outputAnalysis ??= createRequire(import.meta.filename)('./output/index.ts'))
