import { z } from 'zod';

export const inputSchema = () => z.object({ path: z.string(), limit: z.number() });
