/* Terms, archives and notifications. */
