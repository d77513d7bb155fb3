export type SkipReason =
  'deployed' | 'had-failed' | 'pinned' | 'claimed' | 'superseded' | 'not-started' | 'moved-on' | 'set-aside';

export interface Skip {
  readonly action: 'skip';
  readonly reason: SkipReason;
  readonly message: string;
}

export const skip = (reason: SkipReason, message: string): Skip => ({ action: 'skip', reason, message });
