export { connectClient } from "../midturn/client.js";
